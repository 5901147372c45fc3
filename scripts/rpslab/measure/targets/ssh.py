"""The `ssh` target: machines that already exist. Stock is each host as found."""

import fcntl
import hashlib
import ipaddress
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.deadman import dead_man
from rpslab.measure.hosts.host import Host
from rpslab.measure.hosts.packages import CLIENT_TOOLS, SERVER_TOOLS, provide
from rpslab.measure.hosts.ssh import SshHost
from rpslab.measure.targets.base import Endpoint, Target, Testbed
from rpslab.measure.targets.cpus import listed_cpus
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.url_address import address_for
from rpslab.model.abilities import HOSTS, RENTED_HOSTS
from rpslab.model.options import Options
from rpslab.model.server_url import parse_url
from rpslab.root import lab_root

_IDENTITY = "cat /proc/sys/kernel/random/boot_id; readlink /proc/self/ns/net"
_ALLOWED_CPUS = "sed -n 's/^Cpus_allowed_list:\\s*//p' /proc/self/status"
# These give nothing away, and are also ordinary words in a stored run.
_COMMON_NAMES = {"server", "client", "localhost", "debian", "ubuntu", "fedora"}
_ADDRESSES = "ip -4 -o addr show up scope global"


def inventory_of(options: Options) -> Inventory:
    named = _named_hosts(options)
    return replace(named, address=options.address.strip()) if options.address else named


def _named_hosts(options: Options) -> Inventory:
    flags = options.server_host or options.client_hosts
    if options.hosts and flags:
        raise LabError("Give either a hosts file, or a server host and client hosts; not both.")
    if options.hosts:
        return Inventory.read(lab_root() / Path(options.hosts).expanduser())
    if options.target == "aws":
        from rpslab.measure.targets.aws.access import standing_hosts_file  # boto3 is slow to import

        return Inventory.read(standing_hosts_file())
    if not (options.server_host and options.client_hosts):
        raise LabError(
            "The ssh target needs hosts. Give --server-host HOST and --client-host HOST, or "
            "--hosts FILE (in a notebook: server_host and client_hosts, or hosts)."
        )
    clients = options.client_hosts.replace(",", " ").split()
    return Inventory(options.server_host.strip(), tuple(clients))


class SshTarget(Target):
    def __init__(self, inventory: Inventory, name: str = "ssh", url: str = "") -> None:
        self.name, self.inventory, self.url = name, inventory, url
        self.can = RENTED_HOSTS if inventory.disposable else HOSTS
        # One machine may go by several names, and must keep one journal.
        known: dict[str, SshHost] = {}
        named = (SshHost(n, inventory.ssh_config) for n in (inventory.server, *inventory.clients))
        self.server, *self.clients = (known.setdefault(h.run(_IDENTITY), h) for h in named)
        self._machines = list(known.values())
        if len(set(self.clients)) < len(self.clients):
            raise LabError("Two of the clients are the same machine. Name each one once.")
        if self.server in self.clients:
            self.no_claim = "wrk ran on the server's own machine; a verdict takes two"
        for client in self._machines[1:] if inventory.turns else ():
            client.keep_journal_for(hashlib.sha256(inventory.server.encode()).hexdigest()[:8])
        self.private = tuple(dict.fromkeys(w for h in self._machines for w in _private_names(h)))

    @property
    def machines(self) -> list[Host]:
        return list(self._machines)

    def guard(self, machine: Host) -> AbstractContextManager[object]:
        assert isinstance(machine, SshHost)
        return dead_man(machine)

    @contextmanager
    def session(self) -> Iterator[None]:
        _ = self._address  # installs, and fails on a bad address, before anything is changed
        with super().session():
            yield

    @contextmanager
    def testbed(self) -> Iterator[Testbed]:
        with ExitStack() as stack:
            stack.enter_context(self.server.journal.scope())
            # The turn ends once our load has surely stopped, and before the server is put back.
            reserve_clients = stack.enter_context(self._turn())
            for client in self._machines[1:]:
                stack.enter_context(client.journal.scope())
            for machine in self._machines:
                # One for the heartbeat, one for wrk or the counters, and one for perf.
                machine.connect(3 if machine is self.server else 2)
            server, *clients = (replace(endpoint, work=self.work) for endpoint in self._endpoints)
            yield Testbed(server, tuple(clients), self.can, reserve_clients)

    @contextmanager
    def _turn(self) -> Iterator[Callable[[], None]]:
        if not self.inventory.turns:
            yield lambda: None
            return
        with Path(self.inventory.turns).open("rb") as lock:
            yield partial(fcntl.flock, lock, fcntl.LOCK_EX)

    @cached_property
    def _endpoints(self) -> list[Endpoint]:
        """The server's, then the clients'."""
        clients = [self._endpoint(client, self._address) for client in self.clients]
        if self.clients[0] is self.server:
            return [clients[0], *clients]
        return [self._endpoint(self.server, clients[0].address, self._address), *clients]

    def _endpoint(self, host: SshHost, peer: str, address: str = "") -> Endpoint:
        """The NIC is found by the route to the peer, since its name depends on the machine."""
        route, cpus = host.run(
            f"ip -4 -o route get {peer} && {_ALLOWED_CPUS}", doing=f"find a route to {peer}"
        ).splitlines()
        nic, source = _after("dev", route), _after("src", route)
        if route.startswith("local"):
            nic = _addresses(host).get(peer, nic)
        return Endpoint(host, tuple(sorted(listed_cpus(cpus))), nic, address or source, self.work)

    @cached_property
    def _address(self) -> str:
        """Where load goes. Never a public address, unless the user names it."""
        self._install_tools()
        own, given = _addresses(self.server), self.inventory.address
        if self.url:
            given = address_for(parse_url(self.url).name, self.server, own, given)
        if given:
            if given not in own:
                raise LabError(
                    f"{given} is not an address of {self.server.name}, which has "
                    f"{', '.join(own) or 'none'}. Correct --address, or the hosts file."
                )
            for client in self._machines[1:]:
                if given in _addresses(client):
                    raise LabError(
                        f"{client.name} has the address {given} too, so it would load itself. "
                        f"Use another address of {self.server.name}."
                    )
            return given
        private = [each for each in own if not ipaddress.ip_address(each).is_global]
        private.sort(key=lambda each: each != self.server.arrived_at)
        for address in private:
            if all(self._is_neighbour(client, address) for client in self.clients):
                return address
        if self.server.arrived_at in private:
            return self.server.arrived_at
        raise LabError(
            f"{self.server.name} has no private address on the clients' network. Name the one "
            "that load should go to, with --address."
        )

    def _is_neighbour(self, client: SshHost, address: str) -> bool:
        route = client.execute(f"ip -4 -o route get {address}").output
        # Docker gives every machine the same bridge address, which then counts as local.
        elsewhere = client is self.server or not route.startswith("local")
        return bool(route) and " via " not in route and elsewhere

    def _install_tools(self) -> None:
        for name in provide(self.server, SERVER_TOOLS):
            self.notes += (f"{name} could not be installed on the server.",)
        for client in self.clients:
            for name in provide(client, CLIENT_TOOLS):
                self.notes += (f"{name} could not be installed on a client.",)


def _after(word: str, route: str) -> str:
    words = route.split()
    return words[words.index(word) + 1]


def _addresses(host: Host) -> dict[str, str]:
    """Each IPv4 address, and its interface."""
    found = re.findall(r"^\d+: (\S+)\s+inet ([\d.]+)", host.run(_ADDRESSES), re.MULTILINE)
    return {address: nic for nic, address in found}


def _private_names(host: SshHost) -> list[str]:
    named = host.name.removeprefix("ssh://").rpartition("@")[2].rsplit(":", 1)[0]
    return [name for name in (named, host.run("uname -n").strip()) if name not in _COMMON_NAMES]
