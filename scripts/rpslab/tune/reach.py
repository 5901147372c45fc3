"""Which traffic can reach a candidate, and what the kernel's counters say of whether one did."""

import re
from collections.abc import Sequence

from rpslab.analysis.readings import Reading
from rpslab.measure.trials.limit_counters import LIMIT_COUNTERS
from rpslab.model.catalogue import KnownSetting, known
from rpslab.model.setting import Setting
from rpslab.tune.candidate import Candidate

_SYSCTL_OF = {"congestion": "net.ipv4.tcp_congestion_control", "qdisc": "net.core.default_qdisc"}
_UNKNOWN_NETWORK_KEY = ("full-load", "lossy")


def facts_of(setting: Setting) -> KnownSetting | None:
    return known(setting.name if setting.kind == "sysctl" else _SYSCTL_OF.get(setting.kind, ""))


def meant_for(line: Candidate) -> tuple[str, ...]:
    """The kinds of traffic, the most telling first."""
    if facts := known(line.key):
        return facts.traffic
    return _UNKNOWN_NETWORK_KEY if line.key.startswith("net.") else ("full-load",)


def idle_counters(facts: KnownSetting | None, trials: Sequence[Reading]) -> str:
    """Why the setting was never the limit in these trials; empty if it may have been."""
    if not (facts and (evidence := facts.evidence) and trials):
        return ""
    for counters in (each.trial.counters or {} for each in trials):
        # Most counters are stored only if they rose. These are stored whenever they were read.
        if any(counters.get(name, name in LIMIT_COUNTERS) for name in evidence.counters):
            return ""
    counted = f"{', '.join(evidence.counters)}: 0 in {len(trials)} trials"
    return f"{evidence.never.rstrip('.')} ({counted}). It would take {evidence.would.rstrip('.')}."


def unreached(candidate: Candidate, trials: Sequence[Reading]) -> str:
    """Why it cannot have mattered in these trials, with it and without; empty if it may have."""
    own = [each.trial for each in trials if candidate.name in each.arm.members]
    reasons = []
    for setting in candidate.settings:
        masks = [trial.masked.get(setting.key) for trial in own]
        if masks and all(masks):
            reasons.append(f"it was set, and yet not in force: {masks[0]}.")
        elif why := idle_counters(facts_of(setting), trials):
            reasons.append(why)
        else:
            return ""
    return " ".join(reason[0].upper() + reason[1:] for reason in reasons)


def only_raises(line: Candidate) -> bool:
    """Whether each of its numbers is at least the one that is in force."""
    new, now = (re.findall(r"\d+", value) for value in (line.value, line.now))
    return len(new) == len(now) > 0 and all(int(a) >= int(b) for a, b in zip(new, now, strict=True))
