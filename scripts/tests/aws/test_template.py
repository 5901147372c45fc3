"""moto ignores most of what keeps a stack safe, so these read the template itself."""

import fnmatch
import json
import re

import pytest
from cfnlint import api as cfnlint
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER
from click.testing import CliRunner

from rpslab.cli.aws import aws
from rpslab.errors import LabError
from rpslab.measure.knobs.boot import BootEntry
from rpslab.measure.targets.aws.order import MOST_INSTANCES, Order, ssh_range
from rpslab.measure.targets.aws.template import image, template
from rpslab.root import lab_root

TEMPLATE = template(Order(60, instances=2, clients=2))


def of_type(kind):
    resources = TEMPLATE["Resources"].items()
    return {name: r["Properties"] for name, r in resources if r["Type"] == f"AWS::{kind}"}


INSTANCES = of_type("EC2::Instance")


def test_the_printed_template_passes_cfn_lint():
    printed = CliRunner().invoke(aws, ["template", "--instances", "2"], catch_exceptions=False)
    assert len(json.loads(printed.stdout)["Outputs"]) == 5
    assert cfnlint.lint(printed.stdout, regions=["us-east-1"]) == []


def test_the_largest_stack_fits_in_one_request():
    largest = Order(60, server_types=("c6in.xlarge",), instances=MOST_INSTANCES - 1)
    assert len(json.dumps(template(largest), separators=(",", ":"))) <= 51_200


def test_only_ssh_from_the_user_comes_in():
    (firewall,) = of_type("EC2::SecurityGroup").values()
    assert firewall["SecurityGroupIngress"] == [
        {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": {"Ref": "SshFrom"}}
    ]
    (inside,) = of_type("EC2::SecurityGroupIngress").values()
    assert inside["SourceSecurityGroupId"] == inside["GroupId"]
    assert "CidrIp" not in inside
    parameter = TEMPLATE["Parameters"]["SshFrom"]
    assert "Default" not in parameter
    assert re.fullmatch(parameter["AllowedPattern"], "203.0.113.7/32")
    assert not re.fullmatch(parameter["AllowedPattern"], "0.0.0.0/0")


@pytest.mark.parametrize("name", ["Server1", "Server2", "Server3", "Server4", "Client1", "Client2"])
def test_each_instance_is_locked_down_and_ends(name):
    instance = INSTANCES[name]
    assert instance["MetadataOptions"]["HttpTokens"] == "required"
    assert "IamInstanceProfile" not in instance
    assert instance["SecurityGroupIds"] == [{"Fn::GetAtt": ["Firewall", "GroupId"]}]
    assert of_type("EC2::PlacementGroup")[instance["PlacementGroupName"]["Ref"]] == {
        "Strategy": "cluster"
    }
    assert instance["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert [disk["Ebs"]["DeleteOnTermination"] for disk in instance["BlockDeviceMappings"]] == [
        True
    ]
    first_boot = instance["UserData"]["Fn::Base64"]["Fn::Sub"]
    assert set(re.findall(r"\$\{(.*?)\}", first_boot)) == {"Deadline"}
    assert "systemctl enable --now rpslab-deadline.timer" in first_boot

    guard = of_type("Scheduler::Schedule")[f"{name}Deadline"]
    assert guard["ScheduleExpression"] == {"Fn::Sub": "at(${Deadline})"}
    assert guard["ScheduleExpressionTimezone"] == "UTC"
    assert guard["Target"]["Arn"]["Fn::Sub"].endswith(":ec2:terminateInstances")
    assert json.loads(guard["Target"]["Input"]["Fn::Sub"]) == {"InstanceIds": [f"${{{name}}}"]}


def test_the_only_role_can_only_terminate_these_instances():
    (role,) = of_type("IAM::Role").values()
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "scheduler.amazonaws.com"}
    (policy,) = role["Policies"]
    (allowed,) = policy["PolicyDocument"]["Statement"]
    assert allowed["Action"] == "ec2:TerminateInstances"
    assert [arn["Fn::Sub"].split("instance/")[1] for arn in allowed["Resource"]] == [
        f"${{{name}}}" for name in INSTANCES
    ]


def test_the_documented_policy_lets_cloudformation_read_and_delete_each_resource():
    """AWS publishes what each handler calls. Creating also lists calls for unused properties."""
    text = (lab_root() / "docs/aws.md").read_text().split("```json")[1].split("```")[0]
    allowed = [action for each in json.loads(text)["Statement"] for action in each["Action"]]
    needed = set()
    for kind in {resource["Type"] for resource in TEMPLATE["Resources"].values()}:
        handlers = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema["handlers"]
        needed |= {*handlers["read"]["permissions"], *handlers["delete"]["permissions"]}
    assert "ssm:DescribeAssociation" in needed
    assert [a for a in needed if not any(fnmatch.fnmatch(a, each) for each in allowed)] == []


def test_a_boot_that_fails_on_amazon_linux_reboots_and_does_not_terminate():
    running = "BOOT_IMAGE=/boot/vmlinuz root=UUID=1 ro rd.emergency=poweroff rd.shell=0 selinux=1"
    assert sorted(BootEntry.like(running).arguments) == [
        *("panic=10", "rd.emergency=reboot", "rd.shell=0", "ro", "root=UUID=1", "selinux=1")
    ]


def test_the_servers_kernel_is_pinned():
    assert image("Server2", "arm64", Order(60).kernel).endswith("al2023-ami-kernel-6.1-arm64")


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"ssh_from": "0.0.0.0/0"}, "too many strangers"),
        ({"ssh_from": "my laptop"}, "not an IPv4 address"),
        ({"server_types": ("c6in",)}, "not an instance type"),
        ({"server_types": ("c6in.xlarge", "c6in.xlarge")}, "named twice"),
        ({"instances": 0}, "needs a server"),
        ({"instances": 10**12}, "at most 16"),
        ({"minutes": 10_000}, "at most 96 hours"),
    ],
)
def test_a_bad_order_is_refused(order, message):
    with pytest.raises(LabError, match=message):
        Order(**{"minutes": 60} | order)


def test_an_address_becomes_a_block_of_one():
    assert ssh_range(" 203.0.113.7\n") == "203.0.113.7/32"
