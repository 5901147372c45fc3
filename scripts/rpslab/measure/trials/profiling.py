"""A trial with perf beside it. It is a trial of its own, since sampling slows the server."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from rpslab.measure.load.generator import Generator, RawTrial
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.perf import HERTZ, NoProfile, fold, prepare_recording
from rpslab.measure.trials.trial import APART, Together, run_trial
from rpslab.store.records import Profile
from rpslab.store.stacks.svg import flame_svg
from rpslab.store.writer import RunWriter
from rpslab.threads import in_background


def run_profiled_trial(
    writer: RunWriter,
    generator: Generator,
    arms: Sequence[LiveArm],
    warmup: float = 0,
    how: Together = APART,
) -> list[RawTrial]:
    """In a duet there is one recording, and each arm gets the samples of its own turns."""
    recording = prepare_recording(arms[0].bed.server, arms[0].arm.traffic.duration)
    perf: list[Future[str]] = []
    trials = run_trial(
        generator, arms, warmup, how, lambda: perf.append(in_background(recording.record))
    )
    try:
        if complaint := perf[0].result():
            raise NoProfile(complaint)
        samples, warnings = recording.samples()
    except NoProfile as why:
        return [raw.noting(no_profile=str(why)) for raw in trials]

    def with_profile(live: LiveArm, raw: RawTrial) -> RawTrial:
        names = {member.pid: live.arm.server.name for member in live.running.process.family()}
        for name, service in live.running.services:
            names |= {member.pid: name for member in service.family()}
        stacks: Counter[str] = Counter()
        for stack, count in fold(samples, names, raw.spans).items():
            stacks[writer.scrubber.text(stack)] += count
        if not stacks:
            return raw.noting(no_profile="perf recorded no samples of the server.")
        folded, svg = f"{live.arm.name}.folded.gz", f"{live.arm.name}.svg"
        lines = "".join(f"{stack} {count}\n" for stack, count in sorted(stacks.items()))
        seconds = recording.seconds
        profile = Profile(folded=folded, svg=svg, hertz=HERTZ, seconds=seconds, warnings=warnings)
        files = raw.files | {folded: lines, svg: flame_svg(stacks)}
        return replace(raw, files=files).noting(profile=profile)

    return list(map(with_profile, arms, trials))
