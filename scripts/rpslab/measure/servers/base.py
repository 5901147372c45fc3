"""What the lab needs to know about a server."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from rpslab.masking import masked_command
from rpslab.measure.hosts.host import Account, Host
from rpslab.measure.targets.base import Endpoint
from rpslab.model.setting import Setting


class Server(ABC):
    name: str
    start = ""  # its command as given, which may hold secrets. `template` is for storing
    duet = False  # whether two copies may run at once
    warmup = 0.0  # seconds of load that it needs before it is at full speed
    stock: tuple[Setting, ...] = ()
    paths: Mapping[str, str] = {}  # its own, for {large} and the like
    serves_paths_with: tuple[Setting, ...] = ()
    service_starts: tuple[str, ...] = ()  # the same for what is started before it, in order
    private: tuple[str, ...] = ()  # those of these commands that are stored only in outline
    request_secrets: tuple[str, ...] = ()  # that its log may repeat
    private_paths: Mapping[str, str] = {}  # the same, each with words to know it by
    secrets: Mapping[str, str] = {}  # for its environment and theirs
    announces = ""  # how the line of its log begins that it writes once it is ready

    def shown(self, given: str, filled: str = "") -> str:
        """One of its commands, or what that became, as it may be stored."""
        return masked_command(filled or given) if given in self.private else filled or given

    @property
    def template(self) -> str:
        return self.shown(self.start)

    @property
    def services(self) -> list[str]:
        return [self.shown(each) for each in self.service_starts]

    @abstractmethod
    def command(self, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
        """Shell that runs it in the foreground. It is built first, if it has not been."""

    @abstractmethod
    def digest(self, endpoint: Endpoint, settings: Sequence[Setting]) -> str:
        """Changes when the program does, so that a resumed run can tell."""

    def service_commands(self, endpoint: Endpoint) -> list[str]:
        return list(self.service_starts)

    def account(self, host: Host) -> Account:
        return host.person

    def obstacle(self, endpoint: Endpoint) -> str:
        """Why it cannot be built on this host, and the fix; empty if it can."""
        return ""


def fill(template: str, **values: object) -> str:
    """Replace only the named {fields}: other braces belong to the command."""
    for name, value in values.items():
        template = template.replace(f"{{{name}}}", str(value))
    return template
