"""An imported profile. Each sample of the file is in it, or is counted in one of its warnings."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from rpslab.errors import LabError
from rpslab.store.importing.text import lines
from rpslab.store.stacks.folded import folded_lines, split_folded
from rpslab.store.stacks.perf_script import PerfScript

DEEPEST = 256
NO_STACK, CUT = "[no stack]", "[frames left out]"
_ROOM = 120_000_000  # bytes of memory for distinct stacks
_MILLIONTHS = 10**6  # the unit of weight where counts have decimals
_CPU_TIME = re.compile(r"cpu-clock|task-clock|\b(?<!-)(cpu-)?cycles\b")
_WEIGHTED = re.compile(r"^# (\d{1,30}) samples, by weight\.$", re.MULTILINE)
_WARNING = re.compile(r"^# Warning: (.+)\.$", re.MULTILINE)


@dataclass(frozen=True)
class ImportedProfile:
    stacks: dict[str, int]  # to samples, or to weights where samples differ in weight
    samples: int
    warnings: tuple[str, ...]

    @property
    def is_weighted(self) -> bool:
        return self.samples != sum(self.stacks.values())

    def stored_lines(self) -> Iterator[str]:
        if self.is_weighted:
            yield f"# {self.samples} samples, by weight.\n"
        yield from (f"# Warning: {warning}.\n" for warning in self.warnings)
        yield from folded_lines(self.stacks)

    @classmethod
    def from_stored(cls, text: str) -> "ImportedProfile":
        rows = (split_folded(line) for line in text.split("\n") if not line.startswith("# "))
        stacks = {stack: int(n) for stack, n in filter(None, rows)}
        weighted = _WEIGHTED.search(text)
        samples = int(weighted[1]) if weighted else sum(stacks.values())
        return cls(stacks, samples, tuple(_WARNING.findall(text)))


class _Tally:
    """Weights by event and stack, within a bound on memory."""

    def __init__(self) -> None:
        self.weights: dict[str, dict[str, int]] = defaultdict(dict)
        self.cut: Counter[str] = Counter()  # stacks that were too deep, by event
        self._bytes = 0

    def add(self, stack: str, weight: int, event: str = "") -> None:
        if stack.count(";") >= DEEPEST:
            frames = stack.split(";")
            stack = ";".join([*frames[: DEEPEST // 2 - 1], CUT, *frames[-DEEPEST // 2 :]])
            self.cut[event] += 1
        if event not in self.weights:
            self._bytes += 1000
        weights = self.weights[event]
        if stack not in weights:
            self._bytes += sys.getsizeof(stack) + 100
            if self._bytes > _ROOM:
                raise LabError(
                    "it has too many different stacks to draw. Import a shorter profile."
                )
        weights[stack] = weights.get(stack, 0) + weight

    def warnings(self, unread: int, first_unread: int, event: str = "") -> Iterator[str]:
        if unread:
            yield f"{_many(unread, 'line')} not understood and left out, from line {first_unread}"
        if cut := self.cut[event]:
            yield f"{_many(cut, 'stack')} over {DEEPEST} frames deep, with the middle ones left out"


def read_profile(file: TextIO) -> ImportedProfile | None:
    return _from_perf_script(lines(file)) or _from_folded(lines(file))


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _from_perf_script(text: Iterable[str]) -> ImportedProfile | None:
    script, tally = PerfScript(text), _Tally()
    samples: Counter[str] = Counter()
    periods: dict[str, int | None] = {}  # by event: the one that all its samples have
    has_calls = False
    for sample in script:
        # A hybrid processor counts cycles under one name for each kind of core.
        event = timer[0] if (timer := _CPU_TIME.search(sample.event)) else sample.event
        tally.add(";".join([sample.program, *sample.frames[::-1]]), sample.period or 1, event)
        samples[event] += 1
        if periods.setdefault(event, sample.period or 1) != (sample.period or 1):
            periods[event] = None
        has_calls = has_calls or bool(sample.frames)
    if not has_calls:
        return None
    drawn = next(filter(_CPU_TIME.search, samples), None) or samples.most_common(1)[0][0]
    stacks = _divided(tally.weights[drawn], periods[drawn] or 1)
    warnings = [
        f"{_many(count, 'sample')} of {event or 'no event'} left out: only {drawn} is drawn"
        for event, count in samples.items()
        if event != drawn
    ]
    if script.headless:
        warnings.append(f"{_many(script.headless, 'sample')} left out, for want of a header line")
    warnings += tally.warnings(script.unread, script.first_unread, drawn)
    return ImportedProfile(stacks, samples[drawn], tuple(warnings))


def _from_folded(text: Iterable[str]) -> ImportedProfile | None:
    tally = _Tally()
    matched = two_counts = unread = first_unread = 0
    for number, line in enumerate(map(str.strip, text), 1):
        if not line or line.startswith(("# ", "```")) or (line[0] == "#" and ";" not in line):
            continue
        if not (folded := split_folded(line)):
            unread, first_unread = unread + 1, first_unread or number
            continue
        stack, count = folded
        matched += 1
        two_counts += bool(split_folded(stack))
        if weight := round(count * _MILLIONTHS):
            tally.add(stack or NO_STACK, weight)
    weights = tally.weights[""]
    # Any text has lines that end in a number. In a profile nearly all do, and some have callers.
    if matched <= 2 * unread or not any(";" in stack for stack in weights):
        return None
    if two_counts == matched:
        raise LabError(
            "each line has two counts, so it is a differential profile. "
            "Import the two profiles that it was made from."
        )
    samples = round(sum(weights.values()) / _MILLIONTHS)
    whole = not any(weight % _MILLIONTHS for weight in weights.values())
    stacks = _divided(weights, _MILLIONTHS) if whole else weights
    warnings = tuple(tally.warnings(unread, first_unread))
    return ImportedProfile(stacks, sum(stacks.values()) if whole else samples, warnings)


def _divided(weights: dict[str, int], unit: int) -> dict[str, int]:
    for stack in weights:  # in place: there may be no room for a copy
        weights[stack] //= unit
    return weights
