"""One OpenSSH connection, with a root shell at its far end."""

import subprocess
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files

from rpslab.errors import LabError
from rpslab.measure.hosts.batching import Request
from rpslab.measure.hosts.host import Account, ConnectionLost, Outcome, quote, tail

_OPTIONS = {
    "BatchMode": "yes",  # a notebook has no terminal; an unknown host key is then refused
    "ConnectTimeout": "30",
    "ServerAliveInterval": "10",
    "ServerAliveCountMax": "6",
    "ClearAllForwardings": "yes",
    "ForwardAgent": "no",
    "RemoteCommand": "none",
}
# One line with no single quote, so that any login shell passes it on.
_LOGIN = (
    'echo; echo "rpslab-login|$(id -u)|$(id -g)|$SSH_CONNECTION|$HOME"; '
    'read -r agent; [ "$(id -u)" = 0 ] || root="sudo -n"; '
    'exec $root sh -c "$(echo "$agent" | base64 -d)" agent "$PATH"'
)
_ADVICE = {
    "IDENTIFICATION HAS CHANGED": "Its host key has changed. Find out why before you trust it.",
    "Host key verification": "Connect once with plain ssh, and check and accept its host key.",
    "Permission denied": "The lab cannot type a password: load a key with ssh-add.",
    "sudo": "Log in as root, or as a user who may use sudo without a password.",
    "Could not resolve": "Check the name.",
}


class Refused(LabError):
    """The host answered and said no, which waiting is unlikely to change."""


class Session:
    def __init__(self, destination: str, config: str | None) -> None:
        self.destination = destination
        options = [f"-o{name}={value}" for name, value in _OPTIONS.items()]
        options += ["-F", config] if config else []
        # Only ssh's URL form takes a port.
        url = f"ssh://{destination.removeprefix('ssh://')}" if ":" in destination else destination
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  # closed in close()
        try:
            self._ssh = subprocess.Popen(
                ["ssh", "-T", *options, "--", url, f"sh -c {quote(_LOGIN)}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,  # Ctrl-C must leave the way open for undoing
            )
        except FileNotFoundError:
            raise LabError("OpenSSH is not installed. Install openssh-client.") from None
        self._send(b64encode(files(__package__).joinpath("ssh_agent.sh").read_bytes()) + b"\n")
        login, ready = self._line("rpslab-login|"), self._line("rpslab-ready")
        if login is None or ready is None:
            raise self._failure_to_connect()
        uid, gid, connection, home = login.split("|", 3)
        self.account = Account(int(uid), int(gid), home)
        self.arrived_at = connection.split()[2] if connection else ""  # the host's own address

    def round_trip(self, requests: Sequence[Request]) -> list[Outcome]:
        for each in requests:
            escaped = each.script.replace("\\", "\\\\").replace("\n", "\\n")
            self._send(f"{each.timeout:g} {len(each.stdin)} {escaped}\\n\n".encode() + each.stdin)
        return [self._outcome(each.timeout) for each in requests]

    def _outcome(self, timeout: float) -> Outcome:
        reply = self._line("rpslab-reply ")
        if reply is None:
            raise ConnectionLost(f"The connection to {self.destination} was lost.")
        status, *encoded = reply.split(" ")
        output, errors = (b64decode(text).decode(errors="replace") for text in encoded)
        if status == "124" and not errors:
            errors = f"no end after {timeout:.0f} s"
        return Outcome(int(status), output, errors)

    @property
    def is_open(self) -> bool:
        return self._ssh.poll() is None

    def close(self) -> None:
        self._ssh.terminate()
        with suppress(OSError), self._errors, self._ssh:
            pass

    def _send(self, data: bytes) -> None:
        assert self._ssh.stdin
        with suppress(BrokenPipeError):  # the missing reply will tell
            self._ssh.stdin.write(data)
            self._ssh.stdin.flush()

    def _line(self, prefix: str) -> str | None:
        """The rest of the next whole line with this prefix. Login scripts may print others."""
        assert self._ssh.stdout
        for raw in self._ssh.stdout:
            line = raw.decode(errors="replace")
            if line.startswith(prefix) and line.endswith("\n"):
                return line[len(prefix) : -1]
        return None

    def _failure_to_connect(self) -> LabError:
        self._ssh.wait()
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace")
        self.close()
        message = f"Could not reach a root shell on {self.destination}:\n{tail(said, 4)}\n"
        for sign, advice in _ADVICE.items():
            if sign in said:
                return Refused(message + advice)
        return ConnectionLost(message + "Check that it is up, and that plain ssh can reach it.")
