"""A trial with perf beside it. It is a trial of its own, since sampling slows the server."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future

from rpslab.measure.load.generator import Generator
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.duet import spans
from rpslab.measure.trials.perf import HERTZ, NoProfile, fold, prepare_recording
from rpslab.measure.trials.trial import Harvest, run_trial
from rpslab.store.records import Profile
from rpslab.store.scrub import Scrubber
from rpslab.store.stacks.svg import flame_svg
from rpslab.threads import in_background


def run_profiled_trial(
    generator: Generator,
    arms: Sequence[LiveArm],
    harvest: Harvest,
    scrubber: Scrubber,
    warmup: float = 0,
    drain: bool = False,
) -> None:
    """In a duet there is one recording, and each arm gets the samples of its own turns."""
    recording = prepare_recording(arms[0].bed.server, arms[0].spec.load.duration)
    perf: list[Future[str]] = []
    first = len(harvest.trials)
    turns = run_trial(
        generator,
        arms,
        harvest,
        warmup,
        drain,
        lambda: perf.append(in_background(recording.record)),
    )

    def note(index: int, **fields: object) -> None:
        harvest.trials[first + index] = harvest.trials[first + index].model_copy(update=fields)

    try:
        if complaint := perf[0].result():
            raise NoProfile(complaint)
        samples, warnings = recording.samples()
    except NoProfile as why:
        for index in range(len(arms)):
            note(index, no_profile=str(why))
        return
    for index, (arm, own) in enumerate(zip(arms, turns, strict=True)):
        pids = {member.pid for member in arm.running.process.family()}
        names = dict.fromkeys(pids, arm.spec.server.name)
        for name, service in arm.running.services:
            names |= {member.pid: name for member in service.family()}
        stacks: Counter[str] = Counter()
        for stack, count in fold(samples, names, spans(own)).items():
            stacks[scrubber.text(stack)] += count
        if not stacks:
            note(index, no_profile="perf recorded no samples of the server.")
            continue
        folded, svg = f"{arm.spec.name}.folded.gz", f"{arm.spec.name}.svg"
        harvest.raw[folded] = "".join(f"{stack} {n}\n" for stack, n in sorted(stacks.items()))
        harvest.raw[svg] = flame_svg(stacks)
        seconds = recording.seconds
        note(
            index,
            profile=Profile(
                folded=folded, svg=svg, hertz=HERTZ, seconds=seconds, warnings=warnings
            ),
        )
