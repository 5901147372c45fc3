"""A moto account. What moto lacks is answered here, through botocore's own hook."""

import os

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.loaders import create_loader
from moto import mock_aws
from moto.ec2.models.route_tables import RouteTable
from moto.ssm.models import Parameter, ssm_backends

from rpslab.measure.targets.aws import account, quote, stack
from rpslab.measure.targets.aws.account import AwsAccount

REGION = "us-east-1"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "k" * 43
LOADER = create_loader()  # shared, since loading EC2's model takes longer than a test does


class Cloud:
    """Records each call, and lets a test answer an operation in moto's place."""

    def __init__(self):
        self.calls = []
        self.addresses = {}  # by instance type, where real hosts stand in for the instances
        self.answers = {
            "GetServiceQuota": lambda _: {"Quota": {"Value": 64.0}},
            "GetProducts": lambda _: self.error("AccessDeniedException"),
            "GetConsoleOutput": lambda _: {"Output": f"boot\r\nrpslab-host-key {HOST_KEY}\r\n"},
        }

    @staticmethod
    def error(code, message="no"):
        return {"Error": {"Code": code, "Message": message}}

    def called(self, operation):
        return [arguments for name, arguments in self.calls if name == operation]

    def remember(self, params, model, context, **_):
        context["arguments"] = dict(params)
        self.calls.append((model.name, dict(params)))

    def answer(self, model, context, **_):
        reply = self.answers.get(model.name, lambda _: None)(context["arguments"])
        if reply is not None:
            return AWSResponse("", 400 if "Error" in reply else 200, {}, None), reply
        return None

    def add_addresses(self, parsed, **_):
        """moto ignores MapPublicIpOnLaunch."""
        for group in parsed.get("Reservations", []):
            for each in group["Instances"]:
                if address := self.addresses.get(each.get("InstanceType")):
                    each["PublicIpAddress"] = each["PrivateIpAddress"] = address
                elif "PrivateIpAddress" in each:
                    each["PublicIpAddress"] = "192.0.2." + each["PrivateIpAddress"].split(".")[3]

    def live_instances(self):
        reservations = AwsAccount().client("ec2").describe_instances()["Reservations"]
        found = [each for group in reservations for each in group["Instances"]]
        return [each for each in found if each["State"]["Name"] != "terminated"]

    def stacks(self):
        return AwsAccount().client("cloudformation").describe_stacks()["Stacks"]


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(quote, "_public_address", lambda: "203.0.113.7\n")
    monkeypatch.setattr(stack, "POLL_SECONDS", 0)
    monkeypatch.setattr(stack, "PATIENCE_SECONDS", 60)


@pytest.fixture
def cloud(no_real_account, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    fake = Cloud()
    with mock_aws():
        real_session = boto3.Session

        def session(**arguments):
            made = real_session(**arguments)
            made._session.register_component("data_loader", LOADER)
            made.events.register("provide-client-params", fake.remember)
            made.events.register("before-call", fake.answer)
            made.events.register("after-call.ec2.DescribeInstances", fake.add_addresses)
            return made

        monkeypatch.setattr(account.boto3, "Session", session)
        monkeypatch.setattr(RouteTable, "delete", delete_route_table, raising=False)
        add_debian_image()
        yield fake


def delete_route_table(table, account_id, region):
    """moto's CloudFormation leaves route tables behind, and then cannot delete their VPC."""
    table.ec2_backend.route_tables.pop(table.id)


def add_debian_image():
    backend = ssm_backends["123456789012"][REGION]
    amazon = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.1-x86_64"
    image = backend.get_parameter(amazon).value
    name = "/aws/service/debian/release/12/latest/amd64"
    backend._parameters[name] = [
        Parameter("123456789012", name, image, "String", None, None, None, 0, 1, "text")
    ]
