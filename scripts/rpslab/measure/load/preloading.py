"""The libraries that are preloaded into a load generator. The C file of each says what it does."""

from pathlib import Path
from weakref import WeakKeyDictionary

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint

FEWEST_CONNECTIONS = 32  # for each thread; with fewer, a nap would hold back too many of them
_SOURCES = [Path(__file__).with_name(name) for name in ("nap.c", "thrift.c", "watch.c")]
_COMPILE = " && ".join(
    f"cc -O2 -D_GNU_SOURCE -shared -fPIC {s.name} -o {s.stem}.so -ldl" for s in _SOURCES
)
_built: WeakKeyDictionary[Host, str] = WeakKeyDictionary()  # by machine


def _folder(host: Host) -> str:
    if host.machine not in _built:
        if not host.has("cc"):
            raise LabError(f"{host.name} needs a C compiler. Install the package gcc.")
        root = _SOURCES[0].parent
        _built[host.machine] = build(host, host.unprivileged, "preload", root, _SOURCES, _COMPILE)
    return _built[host.machine]


def preloading(endpoint: Endpoint, connections: int, local: bool, wrk: bool = True) -> list[str]:
    """The words to put before a generator at full load, for a thread with this many connections."""
    naps = local and connections >= FEWEST_CONNECTIONS
    names = [name for name, wanted in (("watch", wrk), ("thrift", wrk), ("nap", naps)) if wanted]
    libraries = ":".join(f"{_folder(endpoint.host)}/{name}.so" for name in names)
    words = ["env", f"LD_PRELOAD={libraries}"] if names else []
    return [*words, f"NAP_CONNECTIONS={connections}"] if naps else words
