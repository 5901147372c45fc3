"""A server that has started, with its services, and saying clearly when one of them fails."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rpslab.errors import LabError
from rpslab.masking import HIDDEN, hidden_in, masked_log, masked_path
from rpslab.measure.hosts.host import tail
from rpslab.measure.hosts.process import Process
from rpslab.measure.servers.base import Server
from rpslab.model.options import SHORTEST_SECRET

POLICIES = {"other": 0, "fifo": 1, "batch": 3}
ALL_DESCRIPTORS = 'ulimit -n "$(ulimit -Hn)"'


def under_policy(policy: str, command: str) -> str:
    return f"chrt --{policy} {int(policy == 'fifo')} {command}"


def allowing(policy: str) -> str:
    """Shell to run first. A kernel built with RT_GROUP_SCHED refuses SCHED_FIFO even to root in a
    cgroup with no real-time budget, as a login's and a service's are. The top one has a budget."""
    if policy != "fifo":
        return ""
    tops = "/sys/fs/cgroup/cpu/cgroup.procs /sys/fs/cgroup/cgroup.procs"
    leave = f'echo 0 > "$(ls {tops} | head -n 1)"'
    return f"{{ {under_policy(policy, 'true')} || {leave} || :; }} 2>/dev/null; "


def _without_request(server: Server, sentence: str) -> str:
    """The lab's own sentence may name a request, and quote its reply."""
    for path, place in server.private_paths.items():
        sentence = re.sub(rf" {re.escape(path)}(?=,? )", f" {masked_path(path)}{place}", sentence)
    for secret in (*server.secrets.values(), *server.request_secrets):
        if len(secret) >= SHORTEST_SECRET:
            sentence = sentence.replace(secret, HIDDEN)
    return sentence


def failure(server: Server, process: Process, sentence: str) -> LabError:
    private = [*server.secrets.values(), *server.request_secrets, *server.private_paths]
    private += [word for command in server.private for word in hidden_in(command)]
    log, sentence = masked_log(tail(process.log()), private), _without_request(server, sentence)
    if not server.is_ours:
        return LabError(sentence)
    if process.exit_status() and "certificate" in log.lower():
        line = next(line for line in log.splitlines() if "certificate" in line.lower())
        return LabError(f"{sentence} Check its certificate and key. Its log says: {line.strip()}")
    if log and "\n" not in log and sentence.startswith("The service"):
        return LabError(f"{sentence} Its log says: {log.strip()}")
    return LabError(
        f"{sentence} " + (f"The end of its log:\n{log}" if log else "Its log is empty.")
    )


def check_alive(server: Server, process: Process, who: str, when: str) -> None:
    if (status := process.exit_status()) is not None:
        hint = " It must stay in the foreground." if status == "0" else ""
        raise failure(server, process, f"{who} exited {when}, with status {status}.{hint}")


@dataclass(frozen=True)
class RunningServer:
    server: Server
    process: Process
    command: str  # as it may be stored
    url: str  # scheme, address and port
    services: Sequence[tuple[str, Process]] = ()  # with their names
    flags: Mapping[str, str] = field(default_factory=dict)  # that jsond says are in effect
    arm: str = ""

    @property
    def name(self) -> str:
        """For an error, since two arms often run one program."""
        arm = self.arm.upper() if len(self.arm) == 1 else self.arm
        return f"In arm {arm}, {self.server.name}" if arm else self.server.name

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])

    @property
    def processes(self) -> list[Process]:
        return [self.process, *(process for _, process in self.services)]

    def pids(self) -> list[int]:
        return [member.pid for process in self.processes for member in process.family()]

    def policy(self) -> str:
        names = {number: name for name, number in POLICIES.items()}
        # The shells that started it are older than chrt, so look at the youngest process.
        youngest = max(self.process.family(), key=lambda member: (member.started, member.pid))
        return names.get(youngest.policy, str(youngest.policy))

    def failure(self, what: str) -> LabError:
        return failure(self.server, self.process, f"{self.name} {what}")

    def check_alive(self, when: str) -> None:
        for name, process in self.services:
            check_alive(self.server, process, f"The service {name}", when)
        check_alive(self.server, self.process, self.name, when)
