"""Signs that an arm's trials, though valid, did not measure what was meant."""

import math
from statistics import fmean
from typing import Literal

from rpslab.analysis.readings import Reading, far_apart

MOSTLY_IDLE = 0.6  # of one CPU

Pair = dict[str, list[Reading]]  # one set-up's trials of a contrast's two arms, as "a" and "b"


def said_of(side: str, pairs: list[Pair], what: Literal["doubts", "remarks"]) -> list[str]:
    """What was counted needs one trial, idleness one set-up, and the rest half of the trials."""
    trials = [reading for pair in pairs for reading in pair[side]]
    if counted := next(filter(None, (reading.unserved for reading in trials)), None):
        return counted
    found = _mostly_idle(side, pairs) + _other_sizes(side, pairs)
    each = [getattr(reading, what) for reading in trials]
    if each and 2 * sum(map(bool, each)) >= len(each):
        found += next(filter(None, each))
    return found


def _mostly_idle(side: str, pairs: list[Pair]) -> list[str]:
    busy = [fmean(reading.busier_side for reading in pair[side]) for pair in pairs]
    if not (idle := [share for share in busy if share < MOSTLY_IDLE]):
        return []
    return [
        f"in {len(idle)} of {len(pairs)} repeats neither it nor wrk used over {max(idle):.0%} of "
        "a CPU, so a rate limiter or some other wait set its rate"
    ]


def _other_sizes(side: str, pairs: list[Pair]) -> list[str]:
    """Where bodies vary, the one that was checked is no yardstick, but the other arm's are."""
    sizes = [reading.varying_body_bytes for pair in pairs for reading in pair[side]]
    others = [r.measured.served for pair in pairs for r in pair["a" if side == "b" else "b"]]
    theirs = [each.body_bytes / each.replies for each in others if each and each.replies]
    own = [size for size in sizes if not math.isnan(size)]
    if not (own and theirs and far_apart(fmean(theirs), fmean(own))):
        return []
    return [
        f"its bodies varied, with {fmean(own):,.0f} bytes on average against the other server's "
        f"{fmean(theirs):,.0f}, so some may be another reply. Check them with `-p expect_body`"
    ]
