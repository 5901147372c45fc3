import json
import os
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from rpslab.cli.aws import aws
from rpslab.cli.measuring import Measured
from rpslab.cli.run import run
from rpslab.errors import LabError
from rpslab.measure.targets.aws import lifecycle, stack
from rpslab.measure.targets.aws.access import standing_hosts_file, standing_stacks
from rpslab.measure.targets.aws.account import AwsAccount
from rpslab.measure.targets.aws.order import Order
from rpslab.measure.targets.aws.quote import quote
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import inventory_of

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse AWS")

NO_CAPACITY = (
    "We currently do not have sufficient c6in.xlarge capacity in the Availability Zone you "
    "requested. (Service: Ec2, Status Code: 500)"
)
NO_QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 5 allows"


def rent(said=None, **order):
    say = print if said is None else said.append
    return lifecycle.rented(Order(60, **order), lambda _: True, say)


def command(*arguments):
    return CliRunner().invoke(aws, arguments, catch_exceptions=False)


def assert_nothing_is_left(cloud):
    assert (cloud.stacks(), cloud.live_instances(), standing_stacks()) == ([], [], [])


def event(resource, status, reason):
    return {"LogicalResourceId": resource, "ResourceStatus": status, "ResourceStatusReason": reason}


def fail_creation(cloud, reason, times=99):
    """The first creations roll back, with the cause on the second page of their events."""
    cloud.answers["CreateStack"] = lambda _: (
        {"StackId": "failed"} if len(cloud.called("CreateStack")) <= times else None
    )
    states = iter(["CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS", "DELETE_COMPLETE"] * 99)
    cloud.answers["DescribeStacks"] = lambda asked: (
        {"Stacks": [{"StackStatus": next(states)}]} if asked.get("StackName") == "failed" else None
    )
    cancelled = event("Client1", "CREATE_FAILED", "Resource creation cancelled")
    cloud.answers["DescribeStackEvents"] = lambda asked: (
        {"StackEvents": [event("Server1", "CREATE_FAILED", reason)]}
        if "NextToken" in asked
        else {"StackEvents": [cancelled], "NextToken": "more"}
    )


def parameter(request, name):
    return next(p["ParameterValue"] for p in request["Parameters"] if p["ParameterKey"] == name)


def test_a_stack_gives_a_hosts_file_for_each_server_and_then_goes(cloud):
    with rent() as files:
        assert [file.name for file in files] == ["01-c6in.xlarge.toml", "02-c6gn.xlarge.toml"]
        live = {each["InstanceType"]: each for each in cloud.live_instances()}
        assert sorted(live) == ["c6gn.xlarge", "c6in.4xlarge", "c6in.xlarge"]
        hosts, graviton = Inventory.read(files[1]), live["c6gn.xlarge"]
        assert (hosts.address, hosts.clients) == (graviton["PrivateIpAddress"], ("client1",))
        # -G prints the settings that ssh would use, and connects to nothing.
        settings = subprocess.check_output(
            ["ssh", "-GTF", hosts.ssh_config, hosts.server], text=True
        )
        assert f"hostname {graviton['PublicIpAddress']}\n" in settings
        assert "user ec2-user\n" in settings
        assert "stricthostkeychecking true\n" in settings
        known = (files[1].parent / "known_hosts").read_text()
        assert f"{graviton['PublicIpAddress']} ssh-ed25519 AAAA" in known
    (request,) = cloud.called("CreateStack")
    assert parameter(request, "SshFrom") == "203.0.113.7/32"
    assert parameter(request, "Server2Image").endswith("kernel-6.1-arm64")
    deadline = datetime.fromisoformat(parameter(request, "Deadline") + "Z")
    assert timedelta(minutes=100) < deadline - datetime.now(UTC) <= timedelta(minutes=120)
    assert_nothing_is_left(cloud)


@pytest.mark.parametrize("failure", [LabError("a chapter failed"), KeyboardInterrupt()])
def test_the_stack_goes_when_the_work_fails(cloud, failure):
    with pytest.raises(type(failure)), rent():
        assert len(cloud.live_instances()) == 3
        raise failure
    assert_nothing_is_left(cloud)


def test_the_stack_goes_when_killed_while_it_is_being_made(cloud):
    cloud.answers["GetConsoleOutput"] = lambda _: os.kill(os.getpid(), signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt), rent():
        pytest.fail("the work must not start")
    assert len(cloud.called("DeleteStack")) == 1
    assert_nothing_is_left(cloud)


def test_a_host_that_never_prints_its_key_is_not_trusted(cloud, monkeypatch):
    monkeypatch.setattr(stack, "PATIENCE_SECONDS", 0)
    cloud.answers["GetConsoleOutput"] = lambda _: {"Output": "rpslab-host-key ssh-ed25519 AAAAC3\n"}
    with pytest.raises(LabError, match="SSH host key"), rent():
        pytest.fail("the work must not start")
    assert_nothing_is_left(cloud)


def test_a_zone_without_capacity_gives_way_to_the_next(cloud):
    fail_creation(cloud, NO_CAPACITY, times=1)
    with rent():
        first, second = (parameter(request, "Zone") for request in cloud.called("CreateStack"))
        assert first != second
        assert len(cloud.live_instances()) == 3


@pytest.mark.parametrize(
    ("reason", "message", "every_zone"),
    [
        (NO_CAPACITY, "No zone of us-east-1 has capacity", True),
        (NO_QUOTA, "vCPU quota is too low", False),
        ("The maximum number of VPCs has been reached", ": Server1: The maximum number of", False),
    ],
)
def test_a_roll_back_names_its_cause(cloud, reason, message, every_zone):
    fail_creation(cloud, reason)
    with pytest.raises(LabError, match=message), rent():
        pytest.fail("the work must not start")
    assert (len(cloud.called("CreateStack")) > 1) == every_zone
    assert_nothing_is_left(cloud)


def test_a_failed_deletion_ends_the_instances_and_says_so(cloud):
    with pytest.raises(LabError, match=r"(?s)Vpc: it has dependencies.*aws down rpslab-"), rent():
        ids = [each["InstanceId"] for each in cloud.live_instances()]
        AwsAccount().client("ec2").create_tags(
            Resources=ids,
            Tags=[{"Key": "aws:cloudformation:stack-name", "Value": standing_stacks()[0]}],
        )
        cloud.answers["DeleteStack"] = lambda _: {}
        cloud.answers["DescribeStacks"] = lambda _: {
            "Stacks": [{"StackId": "stuck", "StackStatus": "DELETE_FAILED"}]
        }
        cloud.answers["DescribeStackEvents"] = lambda _: {
            "StackEvents": [event("Vpc", "DELETE_FAILED", "it has dependencies")]
        }
    assert cloud.live_instances() == []
    assert len(standing_stacks()) == 1


def test_credentials_that_expire_before_the_deletion_fail_loudly(cloud):
    with pytest.raises(LabError, match=r"(?s)aws sso login.*MAY STILL EXIST"), rent():
        cloud.answers["DescribeStacks"] = lambda _: cloud.error("ExpiredToken")


def test_no_credentials():
    with pytest.raises(LabError, match=r"no AWS credentials.*aws configure"), rent():
        pytest.fail("the work must not start")


def test_no_quota_counts_what_already_runs_and_creates_nothing(cloud):
    running = {"InstanceType": "m6i.4xlarge", "CpuOptions": {"CoreCount": 8, "ThreadsPerCore": 2}}
    cloud.answers["GetServiceQuota"] = lambda _: {"Quota": {"Value": 32.0}}
    cloud.answers["DescribeInstances"] = lambda asked: (
        {"Reservations": [{"Instances": [running]}]}
        if "NextToken" in asked
        else {"Reservations": [], "NextToken": "more"}
    )
    with pytest.raises(LabError, match=r"(?s)needs 24 vCPUs.*16 in use.*desired-value 40"), rent():
        pytest.fail("the work must not start")
    assert cloud.called("CreateStack") == []


def test_the_zone_offers_every_type_over_all_pages(cloud):
    def offers(**zones):
        return [{"InstanceType": f"{k}.xlarge", "Location": z} for k in zones for z in zones[k]]

    cloud.answers["DescribeInstanceTypeOfferings"] = lambda asked: (
        {"InstanceTypeOfferings": offers(c6gn="bc")}
        if "NextToken" in asked
        else {"InstanceTypeOfferings": offers(c6in="ab"), "NextToken": "more"}
    )
    assert quote(AwsAccount(), Order(60, client_type="c6in.xlarge")).zones == ["b"]


@pytest.mark.parametrize(
    ("kind", "message"), [("c6zz.xlarge", "does not offer c6zz"), ("t3.micro", "cannot join")]
)
def test_a_type_that_cannot_work_is_refused(cloud, kind, message):
    with pytest.raises(LabError, match=message):
        quote(AwsAccount(), Order(60, server_types=(kind,)))


def test_the_quote_gives_time_and_total_cost(cloud):
    text = str(quote(AwsAccount(), Order(120)))
    assert "Expected: 2 h 00 min, about $2.67" in text  # 2 h × (1.3068 + 3 × 0.01)
    assert "after 3 h 30 min, at about $4.68" in text
    assert "MORE than" in str(quote(AwsAccount(), Order(120, server_types=("m6i.xlarge",))))

    dimension = {"d": {"pricePerUnit": {"USD": "0.9900000000"}}}
    product = json.dumps({"terms": {"OnDemand": {"t": {"priceDimensions": dimension}}}})
    cloud.answers["GetProducts"] = lambda _: {"PriceList": [product]}
    assert "about $6.00 with disks and addresses (today's" in str(quote(AwsAccount(), Order(120)))


def test_nothing_is_created_without_a_yes(cloud):
    with pytest.raises(LabError, match="Add --yes"):
        command("up")
    with pytest.raises(LabError, match="Nothing was created"):
        lifecycle.up(Order(60), lambda _: False, print)
    assert cloud.called("CreateStack") == []


def test_up_list_and_down(cloud, monkeypatch):
    regions = [{"RegionName": name} for name in ("eu-west-1", "us-east-1")]
    cloud.answers["DescribeRegions"] = lambda _: {"Regions": regions}
    with pytest.raises(LabError, match="aws up"):
        standing_hosts_file()
    assert command("up", "--yes").stdout.splitlines()[0] == str(standing_hosts_file())
    (name,) = standing_stacks()
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert command("list").stdout.startswith(f"{name}  us-east-1  CREATE_COMPLETE")
    command("down")
    assert "no rpslab stacks in any region" in command("list").stderr
    assert_nothing_is_left(cloud)


def test_a_region_that_cannot_be_searched_is_not_called_empty(cloud):
    cloud.answers["DescribeStacks"] = lambda _: cloud.error("AccessDenied")
    with pytest.raises(LabError, match=r"(?s)may be incomplete.*permissions"):
        command("list", "--region", "us-east-1")


def test_down_leaves_other_peoples_stacks_alone(cloud):
    vpc = {"Type": "AWS::EC2::VPC", "Properties": {"CidrBlock": "10.0.0.0/16"}}
    body = json.dumps({"Resources": {"Vpc": vpc}})
    AwsAccount().client("cloudformation").create_stack(StackName="shop", TemplateBody=body)
    with pytest.raises(LabError, match="no rpslab stack called shop"):
        command("down", "shop")
    assert len(cloud.stacks()) == 1


def test_run_makes_one_stack_and_a_run_for_each_server(cloud, monkeypatch, tmp_path):
    runs = []

    def one_run(entries, named, run_chapter, options, prefix):
        assert len(cloud.live_instances()) == 5
        assert not options.consents_to("reboot")  # --yes is not enough
        runs.append((options.run, inventory_of(options)))
        return Measured(options)

    monkeypatch.setattr("rpslab.cli.measuring._one_run", one_run)
    monkeypatch.setattr("rpslab.cli.renting.equip", lambda files, *_: (files, {}))
    words = ["boot-parameters", "--target", "aws", "--instances", "2", "--yes", "--no-site"]
    said = CliRunner().invoke(run, [*words, "--data", str(tmp_path)], catch_exceptions=False)
    assert "Expected: " in said.stderr
    assert "add --consent reboot" in said.stderr
    assert len({name for name, _ in runs}) == 4
    assert sorted(hosts.server for _, hosts in runs) == ["server1", "server2", "server3", "server4"]
    assert all(hosts.disposable for _, hosts in runs)
    assert_nothing_is_left(cloud)
