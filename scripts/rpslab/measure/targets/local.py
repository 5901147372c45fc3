"""The `local` target: a server and a client namespace, joined by a veth pair."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rpslab.errors import LabError
from rpslab.measure.hosts.fingerprint import take_fingerprint
from rpslab.measure.hosts.host import Host
from rpslab.measure.hosts.local import Machine, Namespace, journal_folder
from rpslab.measure.hosts.lock import journal_lock
from rpslab.measure.hosts.privilege import Privilege, elevate
from rpslab.measure.targets.base import Endpoint, Target, Testbed
from rpslab.measure.targets.cpus import cpu_mask, cpu_quota, split_cpus
from rpslab.measure.targets.starting_host import ARTICLES_HOST, copy_this_host
from rpslab.model.abilities import NAMESPACES
from rpslab.store.machines import MachineIdentity

NIC = "veth0"
# 198.18.0.0/15 is set aside for benchmarks (RFC 2544). Nothing routes out of these namespaces.
SERVER_ADDRESS, CLIENT_ADDRESS = "198.18.0.1", "198.18.0.2"

WITHOUT_ROOT = (
    "This run had no root, only a user namespace. There the lab cannot move the server's receive "
    "work to the server's CPU (RPS), defer interrupts or use perf, so expect `client-limited` "
    "verdicts and no flame graphs. To do better, run it as a user who may use sudo."
)


def require_linux() -> None:
    if sys.platform != "linux":
        raise LabError(
            "The local target needs Linux. Measure Linux hosts from here with --target ssh or "
            "--target aws, or read the stored runs with `scripts/lab site --serve`."
        )


def this_machine() -> MachineIdentity | None:
    """As a local run would record it. It needs no root."""
    if sys.platform != "linux":
        return None
    return MachineIdentity(take_fingerprint(Machine(Privilege("none")), "lo", ()), LocalTarget.name)


def restore_this_machine() -> list[str]:
    """Asks for root only if a journal that needs it is there."""
    if sys.platform != "linux":
        return []
    undone = []
    with journal_lock():
        if journal_folder(real_root=False).exists():
            # A user namespace goes with its processes, which the user can end unaided.
            undone += Machine(Privilege("none")).journal.restore()
        if journal_folder(real_root=True).exists():
            if not elevate().is_real_root:
                raise LabError(
                    f"{journal_folder(real_root=True)} was left by a run that had root. "
                    "Run `scripts/lab restore` as a user who may use sudo."
                )
            undone += Machine(elevate()).journal.restore()
    return undone


class LocalTarget(Target):
    name = "local"
    can = NAMESPACES

    def __init__(self, start_from: str = "articles") -> None:
        require_linux()
        self.machine = Machine(elevate())
        self.server_cpus, self.client_cpus = split_cpus(os.sched_getaffinity(0))
        self.start_from = start_from
        self._start = copy_this_host(self.machine, NIC) if start_from == "host" else ARTICLES_HOST
        self.stock, self.notes = self._start.stock, self._start.notes
        if not self.machine.privilege.is_real_root:
            self.notes += (WITHOUT_ROOT,)
        needed, quota = len(self.server_cpus) + len(self.client_cpus), cpu_quota()
        if self.server_cpus == self.client_cpus:
            self.no_claim = "the server and wrk had to share one core; a verdict takes two"
        elif quota is not None and quota < needed:
            self.no_claim = f"a cgroup throttles the lab to {quota:g} CPUs, and it uses {needed}"

    @property
    def machines(self) -> list[Host]:
        return [self.machine]

    @contextmanager
    def guard(self, machine: Host) -> Iterator[None]:
        self.machine.restore_when_we_die()
        yield

    @contextmanager
    def session(self) -> Iterator[None]:
        with journal_lock(), super().session():
            yield

    def restore(self) -> list[str]:
        return restore_this_machine()

    @contextmanager
    def testbed(self) -> Iterator[Testbed]:
        with self.machine.journal.scope():
            stem = f"rpslab-{secrets.token_hex(3)}"
            server = Namespace(self.machine, f"{stem}-server")
            client = Namespace(self.machine, f"{stem}-client")
            self._join(server, client)
            yield Testbed(
                Endpoint(server, self.server_cpus, NIC, SERVER_ADDRESS, self.work),
                (Endpoint(client, self.client_cpus, NIC, CLIENT_ADDRESS, self.work),),
                self.can,
                host_rules=self._start.rules,
            )

    def _join(self, server: Namespace, client: Namespace) -> None:
        def up(address: str) -> str:
            return f"ip link set lo up; ip addr add {address}/24 dev {NIC}; ip link set {NIC} up"

        # On veth the sender runs the receiver's stack too. RPS gives that work to the server's
        # CPUs, as a NIC's interrupt would; without it wrk is the limit.
        steer = (
            f"for queue in /sys/class/net/{NIC}/queues/rx-*; do "
            f"echo {cpu_mask(self.server_cpus)} > $queue/rps_cpus; done"
        )
        # A queue for each of the server's CPUs, as a NIC has.
        queues = "numtxqueues {0} numrxqueues {0}".format(len(self.server_cpus))
        server.run(
            f"set -e; ip link add {NIC} {queues} type veth "
            f"peer name {NIC} {queues} netns {client.name}; "
            f"{up(SERVER_ADDRESS)}; {steer if self.machine.privilege.is_real_root else ':'}; "
            f"{self._start.sysctls}",
            doing="make a veth pair",
        )
        # Without TSO here, GRO at the other end puts veth in NAPI mode, like a real driver.
        # Reno is the cheapest congestion control, and wrk needs every cycle.
        client.run(
            f"set -e; {up(CLIENT_ADDRESS)}; ethtool -K {NIC} tso off; "
            "echo reno > /proc/sys/net/ipv4/tcp_congestion_control",
            doing="set up the client's end of the veth pair",
        )
