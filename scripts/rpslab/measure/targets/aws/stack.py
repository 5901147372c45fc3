"""Creating, finding and deleting stacks."""

import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from rpslab.errors import LabError
from rpslab.measure.targets.aws.account import AwsAccount, explained
from rpslab.measure.targets.aws.quote import Quote
from rpslab.measure.targets.aws.template import template

DEADLINE_TAG = "rpslab:deadline"  # also what marks a stack as ours
POLL_SECONDS = 5.0
PATIENCE_SECONDS = 20 * 60
_NOT_ENDED = ["pending", "running", "shutting-down", "stopping", "stopped"]
_NO_CAPACITY = re.compile(r"sufficient.*capacity|not supported in your requested Avail", re.I)
_HOST_KEY = re.compile(r"rpslab-host-key (ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI[\w+/]{43})\s")

Say = Callable[[str], None]
T = TypeVar("T")


@dataclass(frozen=True)
class Instance:
    role: str
    type: str
    public_address: str
    private_address: str
    host_key: str


@dataclass(frozen=True)
class Found:
    region: str
    name: str
    status: str
    deadline: str
    instances: int  # that have not been terminated


class CloudStack:
    def __init__(self, account: AwsAccount, name: str) -> None:
        self.account, self.name = account, name
        self._api = account.client("cloudformation")

    def create(self, quote: Quote, public_key: str, say: Say) -> None:
        """Try each zone in turn, since a type that is offered may not be in stock."""
        for zone in quote.zones:
            say(f"Creating {self.name} in {zone}")
            with explained(f"create {self.name}"):
                reasons = self._try(quote, zone, public_key)
            if reasons is None:
                return
            if "vCPU limit" in reasons or "VcpuLimitExceeded" in reasons:
                raise LabError(f"Your vCPU quota is too low; docs/aws.md has the fix. {reasons}")
            if not _NO_CAPACITY.search(reasons):
                raise LabError(f"CloudFormation could not create {self.name}: {reasons}")
            say(f"{zone} has no capacity")
            self.delete()
        raise LabError(
            f"No zone of {quote.region} has capacity for these instances now. "
            "Try later, another --region, or one --server-type at a time."
        )

    def _try(self, quote: Quote, zone: str, public_key: str) -> str | None:
        """Why the stack could not be created, or None once it is."""
        end = datetime.now(UTC) + timedelta(minutes=quote.order.lifetime_minutes)
        deadline = end.strftime("%Y-%m-%dT%H:%M:%S")
        values = {f"{role}Image": image for role, image in quote.images.items()}
        values |= {"Zone": zone, "SshFrom": quote.ssh_from}
        values |= {"PublicKey": public_key, "Deadline": deadline}
        stack_id = self._api.create_stack(
            StackName=self.name,
            TemplateBody=json.dumps(template(quote.order), separators=(",", ":")),
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in values.items()],
            Capabilities=["CAPABILITY_IAM"],
            Tags=[{"Key": DEADLINE_TAG, "Value": deadline}],
            # So a failure cleans up after itself even if this process has died.
            OnFailure="DELETE",
            TimeoutInMinutes=15,
        )["StackId"]
        status = self._settled(stack_id)
        return None if status == "CREATE_COMPLETE" else self._reasons(stack_id, "CREATE_FAILED")

    def instances(self) -> list[Instance]:
        with explained(f"read the instances of {self.name}"):
            outputs = self._describe(self.name)["Outputs"]
            role = {output["OutputValue"]: output["OutputKey"] for output in outputs}
            found = self.account.every(
                "ec2", "describe_instances", "Reservations[].Instances[]", InstanceIds=list(role)
            )
            if not all("PublicIpAddress" in each for each in found):
                raise LabError(f"An instance of {self.name} has ended or has no public address.")
            return [
                Instance(
                    role[each["InstanceId"]],
                    each["InstanceType"],
                    each["PublicIpAddress"],
                    each["PrivateIpAddress"],
                    self._host_key(each["InstanceId"]),
                )
                for each in found
            ]

    def _host_key(self, instance: str) -> str:
        def printed() -> str | None:
            reply = self.account.client("ec2").get_console_output(InstanceId=instance, Latest=True)
            match = _HOST_KEY.search(reply.get("Output", ""))
            return match[1] if match else None

        return _await(printed, f"{instance} to print its SSH host key")

    def delete(self) -> None:
        """Return only when the stack is gone and none of its instances is left."""
        try:
            with explained(f"delete {self.name}"):
                self._delete()
        except LabError as error:
            raise LabError(
                f"{error}\nSTACK {self.name} MAY STILL EXIST AND COST MONEY until its deadline. "
                f"Run: rpslab aws down {self.name} --region {self.account.region}"
            ) from None

    def _delete(self) -> None:
        failure = None
        if stack := self._describe(self.name):
            self._api.delete_stack(StackName=stack["StackId"])
            if self._settled(stack["StackId"], stale=stack) != "DELETE_COMPLETE":
                failure = self._reasons(stack["StackId"], "DELETE_FAILED")
        # Whatever else is stuck, the instances are what costs money.
        if left := self.live_instances():
            self.account.client("ec2").terminate_instances(InstanceIds=left)
            _await(lambda: not self.live_instances() or None, "the instances to terminate")
        if failure:
            raise LabError(f"The instances are terminated, but the stack remains: {failure}")

    def is_ours(self) -> bool:
        with explained(f"look for {self.name}"):
            stack = self._describe(self.name)
        return stack is not None and _deadline(stack) is not None

    def live_instances(self) -> list[str]:
        return self.account.every(
            "ec2",
            "describe_instances",
            "Reservations[].Instances[].InstanceId",
            Filters=[
                {"Name": "tag:aws:cloudformation:stack-name", "Values": [self.name]},
                {"Name": "instance-state-name", "Values": _NOT_ENDED},
            ],
        )

    def _describe(self, name_or_id: str) -> Any:
        try:
            return self._api.describe_stacks(StackName=name_or_id)["Stacks"][0]
        except ClientError as error:
            if "does not exist" in str(error):
                return None
            raise

    def _settled(self, stack_id: str, stale: Any = None) -> str:
        """The stack's next resting status. `stale` is its state before the request."""

        def status() -> str | None:
            stack = self._describe(stack_id)
            if stack is None:
                return "DELETE_COMPLETE"
            busy = stack["StackStatus"].endswith("IN_PROGRESS")
            unmoved = stack == stale and stack["StackStatus"] != "DELETE_FAILED"
            return None if busy or unmoved else str(stack["StackStatus"])

        return _await(status, f"CloudFormation to finish with {self.name}")

    def _reasons(self, stack_id: str, status: str) -> str:
        events = self.account.every(
            "cloudformation", "describe_stack_events", "StackEvents[]", StackName=stack_id
        )
        reasons = [
            f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason', '')}"
            for event in reversed(events)
            if event["ResourceStatus"] == status
            and "cancelled" not in event.get("ResourceStatusReason", "")
        ]
        return "; ".join(reasons) or "it gave no reason; see the stack's events in the console."


def _await(attempt: Callable[[], T | None], what: str) -> T:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while (result := attempt()) is None:
        if time.monotonic() > give_up:
            raise LabError(f"Waited {PATIENCE_SECONDS // 60} minutes for {what}.")
        time.sleep(POLL_SECONDS)
    return result


def _deadline(stack: Any) -> str | None:
    return next((t["Value"] for t in stack.get("Tags", []) if t["Key"] == DEADLINE_TAG), None)


def find_stacks(region: str | None = None) -> tuple[list[Found], list[str]]:
    """Our stacks in one region or all, and an error for each region that could not be read."""
    regions = [region] if region else _regions()
    found: list[Found] = []
    errors: list[str] = []
    with ThreadPoolExecutor(8) as pool:
        for search in [pool.submit(_stacks_in, each) for each in regions]:
            try:
                found += search.result()
            except LabError as error:
                errors.append(str(error))
    return found, errors


def _regions() -> list[str]:
    with explained("list the regions"):
        reply = AwsAccount(fallback="us-east-1").client("ec2").describe_regions()
    return sorted(region["RegionName"] for region in reply["Regions"])


def _stacks_in(region: str) -> list[Found]:
    account = AwsAccount(region)
    with explained(f"search {region}"):
        return [
            Found(
                region,
                stack["StackName"],
                stack["StackStatus"],
                deadline,
                len(CloudStack(account, stack["StackName"]).live_instances()),
            )
            for stack in account.every("cloudformation", "describe_stacks", "Stacks[]")
            if (deadline := _deadline(stack)) and stack["StackStatus"] != "DELETE_COMPLETE"
        ]
