"""Sampling the server's CPUs with perf, and folding the samples into stacks."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpslab.measure.hosts.host import tail
from rpslab.measure.targets.base import Endpoint
from rpslab.store.stacks import OTHER
from rpslab.store.stacks.perf_script import PerfScript

HERTZ = 2999  # not a multiple of any timer's rate
LEAD_SECONDS = 0.25  # left out at each end of the trial, where wrk connects and leaves

# The compiler numbers its copies of a function, and differently in each build.
_CLONE_SUFFIX = re.compile(r"(\.(lto_priv|isra|constprop|part|cold|llvm)(\.\d+)?)+(?=;|_\[k]|$)")
_KERNEL_HELPER = re.compile(r"swapper|ksoftirqd|napi(?=/)")
# What an idle CPU runs on the server's behalf.
_NETWORK_WORK = re.compile(r"net_[rt]x_action|common_interrupt|gic_handle_irq|call_function")


class NoProfile(Exception):
    """Why there will be no flame graph. The measurement goes on without one."""


@dataclass(frozen=True)
class Recording:
    endpoint: Endpoint
    seconds: float
    file: str

    def record(self) -> str:
        """Runs beside a trial. Returns perf's complaint, if it failed."""
        host = self.endpoint.host
        if not host.succeeds("perf version"):
            return (
                "perf is not installed, or is not the one for this kernel. Install linux-perf "
                "(Debian), linux-tools-$(uname -r) (Ubuntu) or perf (Fedora, Amazon Linux)."
            )
        # cpu-clock needs no hardware counters, which small cloud instances lack.
        command = (
            f"sleep {LEAD_SECONDS / 2}; exec perf record -q -N -B -e cpu-clock -F {HERTZ} -g "
            f"-k monotonic -C {self.endpoint.cpu_list} -o {self.file} -- sleep {self.seconds}"
        )
        outcome = host.execute(host.journal.tracked("perf", command), timeout=self.seconds + 120)
        return f"perf could not record:\n{tail(outcome.errors, 4)}" if outcome.status else ""

    def samples(self) -> tuple[str, str]:
        """As text, and perf's warnings. Symbols are found now, while the server still runs."""
        host = self.endpoint.host
        command = f"exec perf script -f --no-inline -F comm,pid,time,ip,sym,dso -i {self.file}"
        outcome = host.execute(host.journal.tracked("perf", command), timeout=300)
        if not outcome.output.strip():
            raise NoProfile(f"perf recorded no samples.\n{tail(outcome.errors, 4)}".strip())
        return outcome.output, outcome.errors.strip()[-2000:]


def prepare_recording(endpoint: Endpoint, trial_seconds: float) -> Recording:
    return Recording(endpoint, trial_seconds - 2 * LEAD_SECONDS, endpoint.scratch("perf"))


def fold(
    samples: str, ours: Mapping[int, str], spans: Sequence[tuple[float, float]] = ()
) -> Counter[str]:
    """Idle time is dropped, and other programs become `[other]`, to keep their names private.

    `ours` names the server's and its services' processes, by pid. With `spans`,
    of monotonic time, only the samples inside them count.
    """
    stacks: Counter[str] = Counter()
    for sample in PerfScript(samples.splitlines()):
        if spans and not any(start <= sample.time < end for start, end in spans):
            continue
        calls = _CLONE_SUFFIX.sub("", "".join(f";{frame}" for frame in reversed(sample.frames)))
        if name := ours.get(sample.pid or 0):
            stacks[name + calls] += 1
        elif not (helper := _KERNEL_HELPER.match(sample.program)):
            stacks[OTHER] += 1
        elif helper[0] != "swapper" or _NETWORK_WORK.search(calls):
            stacks[helper[0] + calls] += 1
    return stacks
