"""What the user asks EC2 for."""

import ipaddress
import re
from dataclasses import dataclass

from rpslab.errors import LabError

SERVER_TYPES = ("c6in.xlarge", "c6gn.xlarge")
CLIENT_TYPE = "c6in.4xlarge"
KERNELS = ("6.1", "6.12", "6.18")
MOST_INSTANCES = 16  # more would not fit the 51,200 bytes that a template may have
LONGEST_MINUTES = 96 * 60
WIDEST_PREFIX = 16


@dataclass(frozen=True)
class Order:
    """One stack: `instances` servers of each type, and the clients that they share."""

    minutes: int  # how long the work is expected to take
    server_types: tuple[str, ...] = SERVER_TYPES
    client_type: str = CLIENT_TYPE
    instances: int = 1
    clients: int = 1
    kernel: str = KERNELS[0]
    region: str | None = None  # else the AWS profile's
    ssh_from: str | None = None  # else this machine's public address

    def __post_init__(self) -> None:
        for name in (*self.server_types, self.client_type):
            if not re.fullmatch(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", name):
                raise LabError(f"{name!r} is not an instance type. Write one like c7gn.xlarge.")
        if len(set(self.server_types)) != len(self.server_types):
            raise LabError("A server type is named twice. To replicate one, use --instances.")
        servers = len(self.server_types) * self.instances
        if min(servers, self.clients) < 1 or servers + self.clients > MOST_INSTANCES:
            raise LabError(
                f"A stack needs a server and a client, and holds at most {MOST_INSTANCES} "
                "instances. Change --instances, --clients or --server-type."
            )
        if not 1 <= self.minutes <= LONGEST_MINUTES:
            raise LabError(
                f"A stack is planned for at most {LONGEST_MINUTES // 60} hours, and this one "
                f"would take {self.minutes / 60:.1f}. Run fewer chapters or instances at a time."
            )
        if self.kernel not in KERNELS:
            raise LabError(f"Amazon Linux 2023 has the kernels {', '.join(KERNELS)}. Name one.")
        if self.ssh_from is not None:
            ssh_range(self.ssh_from)

    @property
    def servers(self) -> list[str]:
        """Each server's type. Types alternate, so that a slow hour is shared between them."""
        return list(self.server_types) * self.instances

    @property
    def types(self) -> list[str]:
        """Each instance's type."""
        return self.servers + [self.client_type] * self.clients

    @property
    def lifetime_minutes(self) -> int:
        """When the instances end themselves: late enough not to cut a slow run short."""
        return self.minutes * 3 // 2 + 30


def ssh_range(text: str) -> str:
    """An address or a narrow range, as a CIDR block."""
    try:
        network = ipaddress.IPv4Network(text.strip(), strict=False)
    except ValueError:
        raise LabError(
            f"{text.strip()[:40]!r} is not an IPv4 address. Give --ssh-from one like 203.0.113.7."
        ) from None
    if network.prefixlen < WIDEST_PREFIX:
        raise LabError(
            f"{network} would open SSH to too many strangers. "
            f"Give --ssh-from your own address, or a range no wider than /{WIDEST_PREFIX}."
        )
    return str(network)
