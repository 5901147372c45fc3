"""Knobs of the running system: services and system call auditing."""

from rpslab.measure.knobs.base import Check, Knob, installed


class Service(Knob):
    names = r"\w[\w@.-]*"
    values = ("running", "stopped")

    def checks(self) -> list[Check]:
        return [
            ("test -d /run/systemd/system", "the host does not run systemd"),
            (f'[ "$value" = stopped ] || systemctl cat {self.name}', "there is no such service"),
        ]

    def reader(self) -> str:
        return f"systemctl -q is-active {self.name} && echo running || echo stopped"

    def writer(self) -> str:
        # Starting it again and again would run into systemd's start limit.
        return (
            f'if [ "$value" = stopped ]; then {self._stop()}\n'
            f"else systemctl reset-failed {self.name} || :; systemctl start {self.name}; fi"
        )

    def by_hand(self) -> str:
        return self._stop() if self.value == "stopped" else f"systemctl start {self.name}"

    def _stop(self) -> str:
        """Stopping a service that is not installed would fail."""
        return f"! systemctl cat {self.name} >/dev/null 2>&1 || systemctl stop {self.name}"


class Audit(Knob):
    """The rule is consulted only at fork, so it is set before the server starts."""

    risky = True
    values = ("never-task", "default")

    def checks(self) -> list[Check]:
        return [
            installed("auditctl"),
            ("auditctl -s | grep -q '^enabled [01]'", "the audit rules are locked or unreachable"),
        ]

    def reader(self) -> str:
        return "auditctl -l | grep -qx -- '-a never,task' && echo never-task || echo default"

    def writer(self) -> str:
        return (
            f'[ "$({self.reader()})" = "$value" ] ||\n'
            '    auditctl $([ "$value" = default ] && echo -d || echo -a) never,task'
        )

    def by_hand(self) -> str:
        flag = "-d" if self.value == "default" else "-a"
        return f"auditctl {flag} never,task  # then restart the server"
