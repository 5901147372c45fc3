"""The programs that measuring needs, and installing them on a host with apt or dnf."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost, Host, quote

RETRY_PAUSES = "2 5 10 20"  # seconds


@dataclass(frozen=True)
class Tool:
    check: str  # shell that succeeds if it is there
    apt: str  # this and the next are shell words
    dnf: str
    without: str = ""  # what its absence costs; empty if nothing can be measured


def _library(header: str, apt: str, dnf: str, without: str) -> Tool:
    return Tool(f"test -e /usr/include/{header}", apt, dnf, without)


def _program(name: str, apt: str = "", dnf: str = "", without: str = "") -> Tool:
    return Tool(f"command -v {name}", apt or name, dnf or name, without)


# Nothing here starts a service, so the host stays as it was found.
TOOLS = {
    "ip": _program("ip", "iproute2", "iproute"),
    "tc": _program("tc", "iproute2", "iproute-tc"),
    "ethtool": _program("ethtool"),
    "setpriv": _program("setpriv", "util-linux", "util-linux"),
    "tar": _program("tar"),
    "wrk": _program("wrk"),
    "make": _program("make"),
    "gcc": Tool("echo '#include <stdio.h>' | gcc -E -", "gcc libc6-dev", "gcc glibc-devel"),
    "perf": Tool(
        "perf --version",
        "$(grep -q ^ID=ubuntu /etc/os-release && echo linux-tools-$(uname -r) || echo linux-perf)",
        # Amazon Linux pairs kernel6.12 with perf6.12.
        "perf$(rpm -qf --qf '%{NAME}' /boot/config-$(uname -r) | "
        "sed -n '/^kernel[0-9]/s/kernel//p')",
        without="no flame graphs",
    ),
    "nft": _program("nft", "nftables", "nftables", "no firewall tuning"),
    "openssl": _program("openssl", without="no TLS"),
    "ping": _program("ping", "iputils-ping", "iputils", "no round-trip time"),
    "iperf3": _program("iperf3", without="no bandwidth figure"),
    "libssl": _library("openssl/ssl.h", "libssl-dev", "openssl-devel", "no TLS in paced"),
    "libnghttp2": _library("nghttp2/nghttp2.h", "libnghttp2-dev", "libnghttp2-devel", "no HTTP/2"),
    "zlib": _library("zlib.h", "zlib1g-dev", "zlib-devel", "no text check in a compressed reply"),
}
PACED_LIBRARIES = ("libssl", "libnghttp2", "zlib")
_BOTH = ("ip", "ethtool", "setpriv", "tar", "ping", "iperf3")
SERVER_TOOLS = (*_BOTH, "tc", "make", "gcc", "perf", "nft")
CLIENT_TOOLS = (*_BOTH, "wrk", "tc", "make", "gcc")


def _installing(apt: str, dnf: str) -> str:
    # A new machine's first boot may still hold a lock. apt can wait for it, and dnf just fails.
    return f"""again() {{
        for pause in {RETRY_PAUSES}; do sh -ec "$1" && return; sleep $pause; done
        sh -ec "$1"
    }}
    if command -v apt-get >/dev/null; then
        export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l
        again 'apt-get -qq update'
        {apt}
    elif command -v dnf >/dev/null; then
        again {quote(dnf)}
    else
        echo 'It has neither apt nor dnf.' >&2; exit 1
    fi"""


def install(host: Host, what: str, apt: str, dnf: str) -> None:
    """Run whichever of the two commands suits the host."""
    host.run(_installing(apt, dnf), timeout=1800, doing=f"install {what}")


def _install_tools(host: Host, names: Sequence[str]) -> None:
    tools = [TOOLS[name] for name in names]
    apt = "apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install"
    install(
        host,
        ", ".join(names),
        " ".join([apt, *(tool.apt for tool in tools)]),
        " ".join(["dnf -q -y install", *(tool.dnf for tool in tools)]),
    )


def missing(host: Host, names: Iterable[str]) -> list[str]:
    checks = (f"({TOOLS[name].check}) >/dev/null 2>&1 || echo {name}" for name in names)
    return host.run("\n".join(checks)).split()


def provide(host: Host, names: Iterable[str]) -> list[str]:
    """Install the tools that are missing. Returns the optional ones that could not be."""
    wanted = missing(host, names)
    if not wanted:
        return []
    print(f"Installing {', '.join(wanted)} on {host.name}", file=sys.stderr)
    if len(wanted) > 1:
        with suppress(LabError):  # one that the distribution lacks must not cost the others
            _install_tools(host, wanted)
            return []
    lacking = []
    for name in wanted:
        try:
            _install_tools(host, [name])
        except ConnectionLost:
            raise
        except LabError as error:
            if not TOOLS[name].without:
                raise LabError(f"{error}\nInstall {name} there, and try again.") from None
            lacking.append(name)
    return lacking
