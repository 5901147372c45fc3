"""Everything that can be checked before anything is created, and what it would cost."""

import urllib.request
from collections import Counter
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from rpslab.errors import LabError
from rpslab.measure.targets.aws.account import AwsAccount, explained
from rpslab.measure.targets.aws.order import Order, ssh_range
from rpslab.measure.targets.aws.prices import DISK_AND_ADDRESS, hourly_prices
from rpslab.measure.targets.aws.template import image, roles

STANDARD_QUOTA = "L-1216C47A"  # on-demand vCPUs of the A, C, D, H, I, M, R, T and Z families
_OTHER_QUOTAS = ("dl", "f", "g", "hpc", "inf", "mac", "p", "trn", "u", "vt", "x")


@dataclass(frozen=True)
class Quote:
    order: Order
    region: str
    zones: list[str]  # those that offer every type
    images: dict[str, str]  # by role
    ssh_from: str
    prices: dict[str, float]
    prices_from: str
    notes: list[str]

    def cost(self, minutes: int) -> float:
        hourly = sum(self.prices.get(kind, 0) + DISK_AND_ADDRESS for kind in self.order.types)
        return hourly * minutes / 60

    def __str__(self) -> str:
        order = self.order
        lines = [f"This creates, in {self.region}:"]
        for kind, count in Counter(order.types).items():
            price = f"${self.prices[kind]:.4f} an hour each" if kind in self.prices else "no price"
            lines.append(f"  {count} × {kind:<14} {price}")
        about = "about" if set(order.types) <= set(self.prices) else "MORE than"
        lines += [
            f"Expected: {_span(order.minutes)}, {about} ${self.cost(order.minutes):.2f} "
            f"with disks and addresses ({self.prices_from}).",
            f"Deadline: the instances end themselves after {_span(order.lifetime_minutes)}, "
            f"at {about} ${self.cost(order.lifetime_minutes):.2f}.",
            f"SSH is open to {self.ssh_from} only.",
            "Risky tunings run without further consent, on these instances alone.",
        ]
        return "\n".join(lines + self.notes)


def _span(minutes: int) -> str:
    return f"{minutes // 60} h {minutes % 60:02} min" if minutes >= 60 else f"{minutes} min"


def quote(account: AwsAccount, order: Order) -> Quote:
    with explained("sign in to AWS"):
        account.client("sts").get_caller_identity()
    with explained(f"check what {account.region} offers"):
        zones = _zones(account, set(order.types))
        facts = _facts(account, set(order.types))
        notes = _check_quota(account, order, facts)
    images = {
        role: image(role, _architecture(facts[kind]), order.kernel)
        for role, kind in roles(order).items()
    }
    prices, source = hourly_prices(account, set(order.types))
    ssh_from = ssh_range(order.ssh_from or _public_address())
    return Quote(order, account.region, zones, images, ssh_from, prices, source, notes)


def _zones(account: AwsAccount, types: set[str]) -> list[str]:
    offers = account.every(
        "ec2",
        "describe_instance_type_offerings",
        "InstanceTypeOfferings[]",
        LocationType="availability-zone",
        Filters=[{"Name": "instance-type", "Values": sorted(types)}],
    )
    where = {kind: {o["Location"] for o in offers if o["InstanceType"] == kind} for kind in types}
    if missing := sorted(kind for kind in types if not where[kind]):
        raise LabError(
            f"{account.region} does not offer {', '.join(missing)}. "
            "Check the spelling, or give another --region."
        )
    if not (zones := set.intersection(*where.values())):
        raise LabError(
            f"No single zone of {account.region} offers {', '.join(sorted(types))}. "
            "Give another --region, or one --server-type at a time."
        )
    # Ordinary zones, such as us-east-1a, before the local ones, which have longer names.
    return sorted(zones, key=lambda zone: (len(zone), zone))


def _facts(account: AwsAccount, types: set[str]) -> dict[str, Any]:
    found = account.every(
        "ec2", "describe_instance_types", "InstanceTypes[]", InstanceTypes=sorted(types)
    )
    for facts in found:
        if "cluster" not in facts["PlacementGroupInfo"]["SupportedStrategies"]:
            raise LabError(
                f"{facts['InstanceType']} cannot join a cluster placement group, which keeps "
                "the hosts close. Choose a type that can, such as c6in.xlarge."
            )
    return {facts["InstanceType"]: facts for facts in found}


def _architecture(facts: Any) -> str:
    return "arm64" if "arm64" in facts["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"


def _is_standard(kind: str) -> bool:
    return not kind.startswith(_OTHER_QUOTAS)


def _check_quota(account: AwsAccount, order: Order, facts: dict[str, Any]) -> list[str]:
    needed = sum(facts[k]["VCpuInfo"]["DefaultVCpus"] for k in order.types if _is_standard(k))
    try:
        reply = account.client("service-quotas").get_service_quota(
            ServiceCode="ec2", QuotaCode=STANDARD_QUOTA
        )
    except ClientError as error:
        code = error.response["Error"]["Code"]
        return [f"Your vCPU quota could not be read ({code}); the stack needs {needed}."]
    running = account.every(
        "ec2",
        "describe_instances",
        "Reservations[].Instances[]",
        Filters=[{"Name": "instance-state-name", "Values": ["pending", "running"]}],
    )
    used = sum(
        each["CpuOptions"]["CoreCount"] * each["CpuOptions"]["ThreadsPerCore"]
        for each in running
        if _is_standard(each["InstanceType"])
        and "CpuOptions" in each
        and "InstanceLifecycle" not in each  # spot has a quota of its own
    )
    allowed = int(reply["Quota"]["Value"])
    if used + needed > allowed:
        raise LabError(
            f"The stack needs {needed} vCPUs, but your quota in {account.region} is {allowed}, "
            f"with {used} in use. Nothing was created. Ask for more:\n"
            f"  aws service-quotas request-service-quota-increase --region {account.region} "
            f"--service-code ec2 --quota-code {STANDARD_QUOTA} --desired-value {used + needed}"
        )
    return []


def _public_address() -> str:
    try:
        with urllib.request.urlopen("https://checkip.amazonaws.com", timeout=10) as reply:
            return str(reply.read(64).decode(errors="replace"))
    except OSError as error:
        raise LabError(f"Cannot learn your public address ({error}). Give --ssh-from.") from None
