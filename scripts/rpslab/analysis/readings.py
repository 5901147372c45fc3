"""What one trial measured, and whether it can be believed."""

import math
from dataclasses import dataclass
from functools import cached_property

from rpslab.store.documents import DamagedRun
from rpslab.store.measurements import Measurement, over_allowance, percentile, share_over
from rpslab.store.path_record import path_problems
from rpslab.store.records import CpuUse, StoredArm, Trial
from rpslab.store.runs import Setup, StoredExperiment

ERRORS_ALLOWED = 0.001
WRK_TIMEOUT_US = 2_000_000
CLIENT_SATURATED = 0.95
SERVER_SATURATED = 0.90
# At a fixed rate the generator's timer ticks each millisecond, so 2 ms late is still well.
DELAYED_US = 3000
PUNCTUAL_US = 100
LATE_SHARE_ALLOWED = 0.05
SIZE_DRIFT_ALLOWED = 0.25
# wrk's own work is no part of a latency, so even a fair server shows well under all of them.
FEWEST_SERVED_SHARE = 0.2
FEWEST_REQUESTS_PER_CONNECTION = 50
UNANSWERED_SHARE_ALLOWED = 0.02
BRISK_ROUND_TRIPS = 1000  # a second on each connection; the path alone can then idle both sides


@dataclass(frozen=True)
class Reading:
    """A figure that the trial's generator does not count is NaN."""

    setup: Setup
    arm: StoredArm
    trial: Trial
    measured: Measurement

    @property
    def rate(self) -> float:
        """Of right replies. An arm that sent none counts as having sent one, so it has a ratio."""
        measured = self.measured
        if not self.failures():
            replies, turns = self.trial.turn_replies, self.trial.server_cpu
            # Like wrk's own figure, it counts the other arm's turns as time too.
            return replies / (2 * turns.seconds) if replies and turns else measured.rate
        wrong = self.failed if measured.all_requests is None else 0  # paced counts only right ones
        return max(measured.requests - wrong, 1) / (measured.seconds or 1)

    def latency_us(self, percent: float) -> float:
        """wrk leaves out the requests that failed. Here they count as having timed out."""
        histogram = self.measured.histogram
        if self.measured.all_requests is None and self.failures():
            histogram = histogram | {WRK_TIMEOUT_US: max(self.failed, 1)}
        return percentile(histogram, percent) or math.nan

    @property
    def failed(self) -> int:
        """How many requests failed. wrk counts a wrong status too, but only from 400 up."""
        errors, served = self.measured.errors, self.measured.served
        if not served:
            return sum(errors.values())
        others = sum(count for kind, count in errors.items() if kind != "status")
        return others + served.other_status + served.other_body

    @property
    def answered(self) -> int:
        """Over the whole time that the CPU counters cover."""
        return max(self.measured.all_requests or self.measured.requests, 1)

    @property
    def p99_us(self) -> float:
        return self.latency_us(99)

    def _busy(self, use: CpuUse) -> float:
        # Outside a duet the counters also span wrk's start and end, when the server is idle.
        exact = self.trial.turn_ms or self.measured.all_requests is not None
        seconds = use.seconds if exact else self.measured.seconds
        return min(use.busy_seconds / (use.cpus * seconds), 1.0) if seconds else 0.0

    @property
    def server_busy(self) -> float:
        return self._busy(self.trial.server_cpu) if self.trial.server_cpu else math.nan

    @property
    def client_busy(self) -> float:
        """Of the busiest CPU: wrk's threads share no work, so one that is saturated is a limit."""
        return max((self._busy(use.busiest) for use in self.trial.client_cpu), default=math.nan)

    @property
    def late_share(self) -> float:
        return share_over(self.measured.lateness, DELAYED_US)

    @property
    def client_limited(self) -> bool:
        if self.arm.load.burst:  # it is meant to arrive as fast as the client can send it
            return False
        saturated = self.client_busy >= CLIENT_SATURATED and self.server_busy < SERVER_SATURATED
        if lateness := self.measured.lateness:
            # Busy time is sampled at each tick, and a fixed rate can fall in step with the tick.
            saturated &= share_over(lateness, PUNCTUAL_US) > LATE_SHARE_ALLOWED
        return saturated or self.late_share > LATE_SHARE_ALLOWED

    @property
    def process_seconds(self) -> float:
        return self.trial.user_seconds + self.trial.system_seconds

    @property
    def foreign_share(self) -> float:
        """The share of the server's CPUs that went to other processes than the server's."""
        if not (use := self.trial.server_cpu):
            return math.nan
        in_processes = sum(use.ticks.get(column, 0) for column in ("user", "nice", "system")) / 100
        ours = self.process_seconds + self.trial.service_seconds
        return max(in_processes - ours, 0) / (use.cpus * use.seconds)

    @property
    def process_cpu_us(self) -> float:
        """CPU time per request that was charged to the server's processes."""
        return self.process_seconds * 1e6 / self.answered

    @property
    def host_cpu_us(self) -> float:
        """All busy time per request on the server's CPUs, softirqs included. Not for a duet."""
        use = self.trial.server_cpu
        return use.busy_seconds * 1e6 / self.answered if use else math.nan

    @property
    def work_cpu_us(self) -> float:
        """CPU time per request of the server's processes and its services."""
        seconds = self.process_seconds + self.trial.service_seconds
        wrong = self.failed if self.measured.all_requests is None and self.failures() else 0
        return seconds * 1e6 / max(self.answered - wrong, 1)

    @property
    def busier_side(self) -> float:
        """In CPUs, since a server with one thread is at its limit when it fills one of them.

        NaN where the load itself leaves both sides waiting.
        """
        use, load = self.trial.server_cpu, self.arm.load
        paced = load.has_path or load.is_paced or self.arm.traffic
        brisk = self.rate / load.pipeline / load.connections > BRISK_ROUND_TRIPS
        if paced or brisk or not (use and self.trial.client_cpu):
            return math.nan
        return max(self.server_busy * use.cpus, self.client_busy)

    @property
    def varying_body_bytes(self) -> float:
        """The mean size of bodies that vary and have no text to be checked by; else NaN."""
        served = self.measured.served
        if not served or served.text_checked or served.resized <= 0.01 * served.replies:
            return math.nan
        return served.body_bytes / served.replies

    @property
    def unserved(self) -> list[str]:
        """Doubts that were counted and not inferred, so that one trial is enough."""
        if not (served := self.measured.served):
            late, right = self.measured.errors.get("timeout", 0), self.measured.requests
            if self.measured.all_requests is not None and late > UNANSWERED_SHARE_ALLOWED * right:
                return [f"{late:,} of {late + right:,} requests were still unanswered at the end"]
            return []
        found, connections = [], self.arm.load.connections
        if served.replies < 0.9 * self.measured.requests:
            found.append(
                "its replies could not be checked, since wrk did not use the lab's library. "
                "Install your distribution's wrk, and let programs run from /var/tmp"
            )
        # A queue is a fault only if it has stopped moving.
        stuck = served.unanswered + served.queued if served.unanswered else 0
        if stuck > UNANSWERED_SHARE_ALLOWED * connections:
            found.append(
                f"it never answered {stuck} of the {connections} connections, "
                "and p99 leaves out those that waited"
            )
        if served.dropped > UNANSWERED_SHARE_ALLOWED * served.opened:
            found.append(
                f"it closed {served.dropped:,} of {served.opened:,} connections "
                "without answering the request that it had taken"
            )
        return found

    @property
    def kept_clients_out(self) -> bool:
        """A server with fewer clients to serve can look faster for it."""
        served = self.measured.served
        waiting = served and served.queued > UNANSWERED_SHARE_ALLOWED * self.arm.load.connections
        return bool(waiting or self.unserved or self.failures())

    @property
    def _per_connection(self) -> float:
        """Requests on each connection that was opened again; infinite if none was."""
        again = (self.trial.opened or 0) - 2 * self.arm.load.connections
        if again <= 0 or self.arm.load.burst:
            return math.inf
        return self.answered / (self.trial.opened or 1)

    @property
    def doubts(self) -> list[str]:
        """Signs that the trial, though valid, did not measure what was meant."""
        measured, load, checked = self.measured, self.arm.load, self.trial.reply_bytes
        if checked is None or not measured.requests:
            return []
        found = []
        size = measured.bytes / measured.requests
        whole = measured.requests > 10 * load.connections  # or replies cut at the end would count
        known = measured.served and measured.served.text_checked
        if whole and not known and math.isnan(self.varying_body_bytes) and far_apart(checked, size):
            found.append(
                f"its replies under load had {size:,.0f} bytes on average, and the one that was "
                f"checked about {checked:,.0f}, so they may be another reply"
            )
        # By Little's law, rate times latency is the number of connections that are being served.
        waited = sum(us * count for us, count in measured.histogram.items()) / 1e6
        served = self.rate / load.pipeline * waited / max(sum(measured.histogram.values()), 1)
        steady = math.isinf(self._per_connection)
        if steady and load.connections > 8 and served < FEWEST_SERVED_SHARE * load.connections:
            found.append(
                f"it served only about {max(served, 1):.0f} of the {load.connections} connections, "
                "and p99 leaves out those that waited"
            )
        return found

    @property
    def remarks(self) -> list[str]:
        """The doubts, and what else a reader of its figures must know."""
        found = [*self.doubts]
        if self.arm.load.keep_alive and self._per_connection < FEWEST_REQUESTS_PER_CONNECTION:
            count = max(round(self._per_connection), 1)
            found.append(
                f"it closed each connection after {count} request{'s' * (count > 1)}, "
                "so its rate includes opening them"
            )
        served = self.measured.served
        if served and served.queued > UNANSWERED_SHARE_ALLOWED * self.arm.load.connections:
            found.append(
                f"{served.queued} connections were still queueing at the end, "
                "and p99 leaves out their wait"
            )
        if held := sum(self.trial.allowances.values()):
            found.append(f"EC2 held back {held:,} of its packets, too few to void the trial")
        return found

    def failures(self, late_too: bool = True) -> list[str]:
        """Those of the problems that lie in what the server sent."""
        measured = self.measured
        if self.trial.failures:
            return self.trial.failures
        # Over a bad path a reply can outlast the trial. paced counts it as that slow.
        late_too &= not (self.arm.load.has_path and measured.all_requests is not None)
        errors = {kind: count for kind, count in measured.errors.items() if count}
        if self.arm.load.expect_status >= 400 and measured.all_requests is None:
            errors.pop("status", None)
        if not late_too:
            errors.pop("timeout", None)
        if not measured.requests:
            return ["the server sent no replies"]
        if measured.served and measured.served.wrong_replies:
            return measured.served.wrong_replies
        if sum(errors.values()) > ERRORS_ALLOWED * measured.requests:
            listed = ", ".join(f"{count} {kind}" for kind, count in errors.items())
            return [f"errors in {measured.requests} requests: {listed}"]
        if late_too and measured.timed and not measured.histogram:
            return ["every reply came after wrk's timeout"]
        return []

    @cached_property
    def problems(self) -> list[str]:
        """Why the trial is invalid; empty when it is not."""
        return self.faults + self.failures()

    @cached_property
    def faults(self) -> list[str]:
        """Those of the problems that are the lab's, and say nothing of the server."""
        measured, load = self.measured, self.arm.load
        # A duet under perf runs twice as long.
        wanted = load.duration * (2 if self.setup.folder.name == "profile" else 1)
        wanted = self.trial.short_seconds or wanted
        found = list(self.trial.problems)
        if over_allowance(allowances := self.trial.allowances, measured.requests):
            found += [f"EC2's {name} rose by {n}" for name, n in allowances.items() if n]
        # A signal ends a short trial. If it is late, wrk goes on measuring to the whole second.
        longest = math.ceil(wanted) if self.trial.short_seconds else wanted
        if not (load.burst or 0.9 * wanted - 0.15 <= measured.seconds <= 1.1 * longest + 0.15):
            found.append(f"a trial of {wanted:g} s ran for {measured.seconds:.2f} s")
        for seen in self.trial.paths or ():
            found += path_problems(load.delay_ms, load.loss_percent, seen)
        return found


def far_apart(size: float, other: float) -> bool:
    return abs(other - size) > SIZE_DRIFT_ALLOWED * size + 16


def readings(experiment: StoredExperiment, setup: Setup) -> list[Reading]:
    found = []
    for trial, measured in setup.measured:
        if not (arm := experiment.plan.arm(trial.arm)):
            raise DamagedRun(setup.folder, f"has an arm, {trial.arm}, that its plan lacks")
        found.append(Reading(setup, arm, trial, measured))
    return found


def solo_readings(experiment: StoredExperiment, arm: str) -> list[Reading]:
    """The arm's first set-up alone: its plain trial, then its profiled one if there was one."""
    alone = [setup for setup in experiment.extras if setup.folder.name == f"solo-{arm}"]
    return readings(experiment, alone[0]) if alone else []
