"""Stored documents and results, flattened into the rows of `rpslab.load()`'s tables."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from statistics import fmean, geometric_mean

from rpslab.analysis import columns
from rpslab.analysis.columns import Row
from rpslab.analysis.gate import gate
from rpslab.analysis.pooling import Effect, agree, log_mean
from rpslab.analysis.readings import DELAYED_US, Reading, readings
from rpslab.analysis.statistics import Estimate
from rpslab.analysis.verdicts import Result, confirmed, control_warning, verdict_of
from rpslab.model.objective import RATE, objective_named
from rpslab.store.documents import read_document
from rpslab.store.importing.imports import Import
from rpslab.store.importing.wrk import WrkReport
from rpslab.store.measurements import share_over
from rpslab.store.records import Calibration, StoredArm
from rpslab.store.runs import Run, StoredExperiment, finished_setups
from rpslab.store.stacks import KERNEL


def run_key(run: Run) -> columns.RunKey:
    return columns.RunKey(run.id, run.machine, run.identity.id)


def runs(run: Run) -> Iterator[columns.RunRow]:
    m = run.manifest
    yield columns.RunRow(
        m.created, m.target, m.profile, m.server, m.label, m.commit, run.chapters, m.notes
    )


def _rounded(*parts: object) -> Row:
    """A p-value keeps all its places, since it may be tiny."""
    row = {name: value for part in parts for name, value in vars(part).items()}
    return row | {k: round(v, 4) for k, v in row.items() if isinstance(v, float) and k != "p"}


def _ends(found: Estimate | None) -> tuple[float | None, float | None, float | None]:
    return (found.ratio, found.low, found.high) if found else (None, None, None)


def _by_reason(reasons: dict[str, str]) -> str:
    knobs = defaultdict(list)
    for knob, why in reasons.items():
        knobs[why].append(knob)
    return "; ".join(f"{', '.join(names)}: {why}" for why, names in knobs.items())


def _value(result: Result, arm: str) -> float | None:
    """One arm's figure, averaged as the ratio is, so that the two arms' figures give the ratio."""

    def figure(reading: Reading) -> float:
        value = result.objective.value(reading)
        # An arm of a duet runs for half of the trial, and this is its rate while it ran.
        return 2 * value if reading.trial.turn_ms and result.objective is RATE else value

    each = [fmean(map(figure, pair[arm])) for pair in result.pairs]
    return geometric_mean(each) if each else None


def _comparison(result: Result, stands: bool, warning: str) -> columns.ComparisonRow:
    plan, run = result.plan, result.experiment.run
    row = columns.ComparisonRow(
        **vars(run_key(run)),
        chapter=plan.chapter,
        comparison=result.name,
        server=result.b.server,
        verdict=result.verdict,
        reason=result.reason,
        method=plan.method,
        setups=len(result.pairs),
        confirmed=stands,
        label=run.manifest.label,
        warning=warning,
        role=plan.role,
        subject=plan.subject,
        left_out=_by_reason(result.not_in_force),
        experiment=plan.name,
        a=result.a.name,
        b=result.b.name,
        p=result.estimate.p if result.estimate else None,
        traffic="fixed-rate" if result.b.traffic else result.b.load.kind,
        objective=plan.judged_by,
        unit="messages/s" if plan.generator == "messages" else result.objective.unit,
        a_value=_value(result, "a"),
        b_value=_value(result, "b"),
        protocol="" if plan.generator == "messages" else result.b.load.protocol,
    )
    row.ratio, row.low, row.high = _ends(result.estimate)
    row.cpu_ratio, row.cpu_low, row.cpu_high = _ends(result.change_in("process_cpu_us"))
    if isinstance(limit := run.manifest.parameters.get("fail_below"), int | float):
        row.gate = gate(result, limit).outcome
    if plan.method != "sweep":
        row.server_busy, row.client_busy = result.mean("server_busy"), result.mean("client_busy")
        row.a_cpu_us, row.b_cpu_us = (result.mean("process_cpu_us", arm) for arm in "ab")
        row.client_limited_setups = result.limited_setups
        remarks = [warning or result.disturbance, *result.said("remarks")]
        row.warning = " ".join(filter(None, remarks))
        if alone := result.solo.get("a"):
            row.a_rate, row.a_p99_us = alone.rate, alone.p99_us
        if alone := result.solo.get("b"):
            row.b_rate, row.b_p99_us = alone.rate, alone.p99_us
    return row


def comparisons(run: Run, results: list[Result], chapter: str = "") -> Iterator[Row]:
    """`results` are all of the run's."""
    standing, warning = set(map(id, confirmed(results))), control_warning(run)
    for result in results:
        if chapter in ("", result.chapter):
            yield _rounded(_comparison(result, id(result) in standing, warning))


def _pooled_key(result: Result) -> columns.PooledKey:
    run, plan = result.experiment.run, result.plan
    about = (run.manifest.server, plan.chapter, result.name, plan.role, plan.subject)
    return columns.PooledKey(run.id, run.machine, run.identity.id, *about)


def effects(machines: list[Effect], standing: Container[int]) -> Iterator[Row]:
    """`standing` has the `id` of each result that survives Holm's correction in its run."""
    judged, agreed = sum(each.newest.judged for each in machines), agree(machines)
    for effect in machines:
        newest, runs = effect.newest, len(effect.repeats)
        found, verdict, reason = newest.estimate, newest.verdict, newest.reason
        if runs > 1:
            found, reason = log_mean(effect.repeats).as_ratio, f"{runs} runs pooled"
            verdict = verdict_of(found)
        stands = any(id(result) in standing for result in effect.repeats)
        row = columns.EffectRow(
            *_ends(found),
            verdict=verdict,
            reason=reason,
            confirmed=stands and verdict in ("faster", "slower"),
            setups=sum(len(result.pairs) for result in effect.repeats),
            runs=runs,
            drift=effect.drift,
            machines=judged,
            agree=agreed,
            objective=newest.plan.judged_by,
            passed_over="; ".join(f"{run} ({why})" for run, why in effect.passed_over.items()),
        )
        yield _rounded(_pooled_key(newest), row)


def repeats(effect: Effect) -> Iterator[Row]:
    for result in effect.repeats if len(effect.repeats) > 1 else ():
        ratio, low, high = _ends(result.estimate)
        assert ratio and low and high  # only judged results are pooled
        pooled = log_mean(effect.repeats).as_ratio.ratio
        others = log_mean([each for each in effect.repeats if each is not result]).as_ratio.ratio
        created = result.experiment.run.manifest.created
        row = columns.RepeatRow(
            created, ratio, low, high, pooled, low <= pooled <= high, others, low <= others <= high
        )
        yield _rounded(_pooled_key(result), row)


def _arm_key(arm: StoredArm) -> columns.ArmKey:
    load = arm.load
    return columns.ArmKey(
        arm.name, arm.series, arm.x, arm.server, load.connections, load.pipeline, load.path
    )


def arms(experiment: StoredExperiment) -> Iterator[columns.ArmRow]:
    for arm in experiment.plan.arms:
        yield columns.ArmRow(**vars(_arm_key(arm)), left_out=arm.left_out or experiment.plan.reason)


def left_out_knobs(experiment: StoredExperiment) -> Iterator[columns.LeftOutRow]:
    trials = (trial for setup in experiment.setups[:1] for trial, _ in setup.measured)
    masked = {knob: why for trial in trials for knob, why in trial.masked.items()}
    return (columns.LeftOutRow(*each) for each in (experiment.plan.left_out | masked).items())


def settings(experiment: StoredExperiment) -> Iterator[columns.SettingRow]:
    every = experiment.plan.arms
    shared = set.intersection(*(set(map(str, arm.knobs)) for arm in every))
    for arm in every:
        for knob in arm.knobs:
            differs = str(knob) not in shared
            yield columns.SettingRow(arm.name, knob.kind, knob.name, knob.value, differs)


def _staged(experiment: StoredExperiment) -> Iterator[tuple[str, Reading]]:
    for setup in experiment.setups + experiment.extras:
        for reading in readings(experiment, setup):
            profiled = reading.trial.profile or reading.trial.no_profile
            stage = "solo" if setup.number is None else "replicate"
            yield "profile" if profiled or setup.folder.name == "profile" else stage, reading


def trials(experiment: StoredExperiment) -> Iterator[columns.TrialRow]:
    plan, objective = experiment.plan, objective_named(experiment.plan.judged_by)
    for stage, reading in _staged(experiment):
        trial, measured = reading.trial, reading.measured
        requests, histogram = reading.answered, measured.histogram
        row = columns.TrialRow(
            **vars(columns.TrialKey(plan.method, reading.setup.number, stage)),
            **vars(_arm_key(reading.arm)),
            seconds=measured.seconds,
            requests=measured.requests,
            rate=reading.rate,
            speed=objective.gain(1, objective.value(reading)),
            bytes_per_second=measured.bytes / measured.seconds if measured.bytes else None,
            p50_us=measured.percentile(50),
            p90_us=measured.percentile(90),
            p99_us=measured.percentile(99),
            p999_us=measured.percentile(99.9),
            delayed=share_over(histogram, DELAYED_US) if histogram else None,
            cpu_us=reading.process_cpu_us or None,
            host_cpu_us=reading.host_cpu_us,
            memory_mib=trial.memory_kib / 1024 or None,
            server_busy=reading.server_busy,
            client_busy=reading.client_busy,
            client_limited=reading.client_limited,
            valid=not reading.problems,
            problem="; ".join(reading.problems),
            profile_note=trial.profile.warnings if trial.profile else trial.no_profile,
            service_cpu_us=trial.service_seconds * 1e6 / requests or None,
            counters=trial.counters,
            members=reading.arm.members,
            traffic=reading.arm.load.kind,
            path_delay_ms=trial.paths[0].delay_ms if trial.paths else None,
            path_loss_percent=trial.paths[0].loss_percent if trial.paths else None,
        )
        if use := trial.server_cpu:
            row.user_us = trial.user_seconds * 1e6 / requests
            row.system_us = trial.system_seconds * 1e6 / requests
            row.interrupts = use.interrupts / requests
            row.context_switches = use.context_switches / requests
        yield row


def latencies(experiment: StoredExperiment) -> Iterator[columns.LatencyRow]:
    summed: dict[tuple[str, str, str, int | str], Counter[int]] = defaultdict(Counter)
    for stage, reading in _staged(experiment):
        if not reading.problems:
            arm = reading.arm
            summed[stage, arm.name, arm.series, arm.x].update(reading.measured.histogram)
    for key, histogram in summed.items():
        seen, total = 0, histogram.total()
        for latency, count in sorted(histogram.items()):
            seen += count
            yield columns.LatencyRow(*key, latency, count, 100 * seen / total)


def _profiles(experiment: StoredExperiment) -> Iterator[tuple[str, dict[str, int], float]]:
    """Each arm's stacks, and the nanoseconds per request that one sample stands for."""
    for setup in experiment.extras:
        for each in readings(experiment, setup):
            if (taken := each.trial.profile) and not each.problems:
                sample_ns = 1e9 / taken.hertz / (each.rate * taken.seconds)
                yield each.arm.name, setup.stacks(each.trial), sample_ns


def stacks(experiment: StoredExperiment) -> Iterator[columns.StackRow]:
    for arm, found, sample_ns in _profiles(experiment):
        total = sum(found.values())
        for stack, n in found.items():
            yield columns.StackRow(arm, stack, n, n / total, n * sample_ns)


def frames(experiment: StoredExperiment) -> Iterator[columns.FrameRow]:
    for arm, found, sample_ns in _profiles(experiment):
        under: Counter[str] = Counter()
        own: Counter[str] = Counter()
        for stack, n in found.items():
            names = stack.split(";")
            own[names[-1]] += n
            under.update(dict.fromkeys(names, n))  # once, even if it calls itself
        total = own.total()
        for name, n in under.most_common():
            costs = (n / total, n * sample_ns, own[name] / total, own[name] * sample_ns)
            yield columns.FrameRow(arm, name.removesuffix(KERNEL), name.endswith(KERNEL), n, *costs)


def calibrations(experiment: StoredExperiment) -> Iterator[columns.CalibrationRow]:
    for setup in finished_setups(experiment.folder, "calibration"):
        timed = read_document(setup.folder / "calibration.json", Calibration)
        yield from (columns.CalibrationRow(timed.turns, each) for each in timed.nanoseconds)


def hosts(run: Run) -> Iterator[columns.HostRow]:
    for name, host in run.hosts.items():
        known = dict(host) | dict(run.costs) if name == "server" else dict(host)
        known |= {"host": name, "used_cpus": len(host.used_cpus) or host.cpus}
        known["nic_driver"] = host.nic.get("driver", "")
        yield columns.HostRow(
            **{k: known[k] for k in columns.columns_of(columns.HostRow) if k in known}
        )


def imports(found: Iterable[Import]) -> Iterator[columns.ImportRow]:
    for each in found:
        if isinstance(report := each.content, WrkReport):
            labels = (each.labels.machine, each.labels.server, each.labels.round)
            load = (report.tool, report.load, report.connections)
            errors = report.non_2xx / report.requests if report.requests else None
            figures = (report.requests_per_sec, report.p99_us, errors)
            warnings = "; ".join(report.warnings)
            yield columns.ImportRow(each.id, *labels, *load, *figures, report.ranked, warnings)
