"""A shell on the watched host, as the user. It ends when its input does."""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

from rpslab.errors import LabError

Lines = defaultdict[str, list[str]]  # by label, which for a file is its path
Ask = Callable[[str], Lines]

_END = "rpslab-end"
_SSH = (
    "ssh -T -oConnectTimeout=30 -oServerAliveInterval=10 -oServerAliveCountMax=6 "
    "-oClearAllForwardings=yes -oForwardAgent=no -oRemoteCommand=none --"
)


def _command(host: str | None) -> list[str]:
    if host is None:
        return ["sh"]
    if not re.fullmatch(r"[\w\[][\w.@:%/\[\]-]*", host):
        raise LabError(f"{host!r} is not a host. Give a name, USER@NAME or NAME:PORT.")
    # Only ssh's URL form takes a port. A bare IPv6 address has several colons, and no port.
    has_port = re.fullmatch(r"([^:]+|.*\]):\d+", host)
    return [*_SSH.split(), f"ssh://{host}" if has_port else host, "sh"]


@contextmanager
def open_shell(host: str | None) -> Iterator[Ask]:
    """Gives a function that runs commands, which may use the functions of probes.sh."""
    command, place = _command(host), host or "this machine"
    with tempfile.TemporaryFile() as errors:
        try:
            pipe = subprocess.PIPE
            shell = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors)
        except FileNotFoundError:
            raise LabError(f"{command[0]} is not installed. Install it, then try again.") from None

        def ask(script: str) -> Lines:
            assert shell.stdin and shell.stdout
            with suppress(BrokenPipeError):  # the missing answer will tell
                shell.stdin.write(f"{{\n{script}\n}} </dev/null; echo; echo {_END}\n".encode())
                shell.stdin.flush()
            lines: Lines = defaultdict(list)
            for raw in shell.stdout:
                label, _, text = _printable(raw).partition("\t")
                if label == _END:
                    return lines
                lines[label].append(text)
            shell.wait()
            errors.seek(0)
            said = "".join(f"  {_printable(line)[:300]}\n" for line in errors.readlines()[-4:])
            advice = f"Check that `ssh {host}` works." if host else "Try again."
            raise LabError(f"The shell on {place} ended, or never began.\n{said}{advice}")

        try:
            if missing := ask(files(__package__).joinpath("probes.sh").read_text())["missing"]:
                raise LabError(
                    f"{place} lacks {' and '.join(missing)}. Install awk and iproute2 there."
                )
            yield ask
        finally:
            shell.terminate()
            with suppress(OSError), shell:
                pass


def _printable(raw: bytes) -> str:
    return re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "", raw.decode(errors="replace"))
