"""IRQ suspension. Only netlink sets it, and no tool that distributions ship speaks that part."""

from rpslab.measure.hosts.host import quote
from rpslab.measure.knobs.base import REAL_ROOT, Check, Knob, Scope, installed, with_variables
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Testbed
from rpslab.model.abilities import Abilities

# Prints the timeout of each of a device's NAPIs; or, given values, hands those out in turn.
# The numbers are from linux/genetlink.h and linux/netdev.h.
_PROGRAM = """
import itertools, os, socket, struct, sys
link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)  # generic netlink
def ask(family, command, flags, *fields):
    body = b"".join(struct.pack("HH", 4 + len(data), key) + data for key, data in fields)
    link.send(struct.pack("IHH8xB3x", 20 + len(body), family, flags, command) + body)
    replies, data = [], b""
    while True:
        data = data or link.recv(65536)
        size, kind, error = struct.unpack_from("IH10xi", data)
        if kind in (2, 3):  # acknowledged, or the end of a list
            return sys.exit("netlink: " + os.strerror(-error)) if error else replies
        rest, data, reply = data[20:size], data[size:], {}
        while rest:
            size, key = struct.unpack_from("HH", rest)
            reply[key], rest = int.from_bytes(rest[4:size], sys.byteorder), rest[size + 3 & ~3:]
        replies.append(reply)
GET_FAMILY, NAPI_GET, NAPI_SET, IFINDEX, ID, TIMEOUT, ONE, ALL = 3, 11, 14, 1, 2, 7, 5, 0x301
netdev = ask(16, GET_FAMILY, ONE, (2, b"netdev" + bytes(2)))[0][1]
device = struct.pack("I", socket.if_nametoindex(sys.argv[1]))
values = itertools.cycle(" ".join(sys.argv[2:]).split() or [None])
for napi, value in zip(ask(netdev, NAPI_GET, ALL, (IFINDEX, device)), values):
    if value is None:
        print(napi[TIMEOUT])
    else:
        wanted = (ID, struct.pack("I", napi[ID])), (TIMEOUT, struct.pack("Q", int(value)))
        ask(netdev, NAPI_SET, ONE, *wanted)
"""
_NAPIS = f'python3 -I -S -c {quote(_PROGRAM)} "$IF"'


class IrqSuspend(Knob):
    """The value is `irq_suspend_timeout` in nanoseconds, for every queue of the NIC."""

    @property
    def scope(self) -> Scope:
        return "namespace"

    def bar(self, can: Abilities, server: Server) -> str:
        return "" if self.value.isdecimal() else "its value must be a number of nanoseconds"

    def checks(self) -> list[Check]:
        recent = "printf '6.13\\n%s\\n' \"$(uname -r)\" | sort -CV"
        return [(recent, "IRQ suspension needs Linux 6.13"), installed("python3"), REAL_ROOT]

    def probe(self, bed: Testbed, server: Server) -> str:
        # veth has no NAPI until GRO is on.
        if (reason := super().probe(bed, server)) or not bed.can.real_nic:
            return reason
        listed = bed.server.host.succeeds(with_variables(bed.server, f"{_NAPIS} | grep ."))
        return "" if listed else "the kernel lists no NAPI for this network device"

    def read(self, bed: Testbed, running: RunningServer | None = None) -> str | None:
        return super().read(bed, running) or None  # with no NAPI there is nothing to suspend

    def reader(self) -> str:
        return f"{_NAPIS} | sort -u"

    def saver(self) -> str:
        return _NAPIS

    def writer(self) -> str:
        return f'{_NAPIS} "$value"'
