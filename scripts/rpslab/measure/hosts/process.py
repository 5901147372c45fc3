"""A background process on a host, together with everything that it forks."""

from dataclasses import dataclass
from typing import Self

from rpslab.measure.hosts.host import Host, quote

TICKS_A_SECOND = 100  # USER_HZ, on x86-64 and on Arm


@dataclass(frozen=True)
class Member:
    pid: int
    user_seconds: float  # this and the next include children that it has waited for
    system_seconds: float
    started: int
    policy: int


def parse_family(text: str) -> list[Member]:
    rows = [line.split() for line in text.splitlines()]
    return [
        Member(
            pid=int(row[0]),
            user_seconds=(int(row[12]) + int(row[14])) / TICKS_A_SECOND,
            system_seconds=(int(row[13]) + int(row[15])) / TICKS_A_SECOND,
            started=int(row[20]),
            policy=int(row[39]),
        )
        for row in rows
    ]


@dataclass(frozen=True)
class Process:
    """It runs until the journal's enclosing scope ends."""

    host: Host
    leader: int
    files: str  # the stem of its .log and .status

    @classmethod
    def start(cls, host: Host, what: str, script: str, files: str) -> Self:
        log, status = quote(f"{files}.log"), quote(f"{files}.status")
        # The leader outlives the script, so that its pid cannot be reused while orphans remain.
        leading = f"echo $$; exec >>{log} 2>&1; ({script}\n); echo $? >{status}; exec sleep 1000000"
        command = f"{host.journal.tracked(what, leading)} </dev/null 2>>{log}"
        first_line = f'({command} &) | {{ read -r pid && echo "$pid"; }} || ! cat {log} >&2'
        return cls(host, int(host.run(first_line, doing=f"start {what}")), files)

    @property
    def family_script(self) -> str:
        program = quote(f"{self.host.journal.folder}/family.awk")
        return f"cat /proc/[0-9]*/stat 2>/dev/null | awk -v leader={self.leader} -f {program}"

    @property
    def network_folder(self) -> str:
        return "/proc/net"

    def family(self) -> list[Member]:
        return parse_family(self.host.run(self.family_script))

    @property
    def ended_script(self) -> str:
        return f"test -e {quote(f'{self.files}.status')}"

    def exit_status(self) -> str | None:
        outcome = self.host.execute(f"cat {quote(f'{self.files}.status')}")
        return None if outcome.status else outcome.output.strip()

    def log(self) -> str:
        return self.host.run(f"tail -c 16384 {quote(f'{self.files}.log')}")

    def memory_kib(self) -> int:
        """Proportional set size, so that pages which forked workers share count once."""
        paths = f"""awk '$1 != {self.leader} {{ print "/proc/" $1 "/smaps_rollup" }}'"""
        lines = self.host.execute(f"{self.family_script} | {paths} | xargs cat").output.splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
