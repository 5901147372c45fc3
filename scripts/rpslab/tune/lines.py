"""A tuning file's lines as candidates. What needs no load is settled here, on the host."""

import re
from collections.abc import Sequence

from rpslab.errors import LabError
from rpslab.measure.knobs.kinds import effective, knob_for
from rpslab.measure.planning import Planner
from rpslab.model.catalogue import catalogue, is_policy, policy_reason
from rpslab.model.setting import Setting
from rpslab.tune.candidate import Candidate
from rpslab.tune.files import Directive, TuningFile
from rpslab.tune.files.checking import Finding, check
from rpslab.tune.files.directives import covers, dotted
from rpslab.tune.files.privacy import HIDDEN, safe_value, shown_key, without_value

REMOVED = {key: each.removed for key, each in catalogue().items() if each.removed}

_NEEDS_HOST = "it is machine-wide, which the local target never changes. Use --target ssh or aws"
_AFTER_AN_UNTRIED_LINE = (
    "it was not tried, since the kernel takes it only after a line that the lab does not apply"
)
_NAMES_AN_ALGORITHM = {
    "net.core.default_qdisc": "qdisc",
    "net.ipv4.tcp_congestion_control": "congestion",
}


def line_candidates(files: Sequence[TuningFile], planner: Planner) -> list[Candidate]:
    owners = [file for file in files for _ in file.entries]
    entries = [entry for file in files for entry in file.entries]
    if planner.bed and entries:
        findings = check(planner.bed.server.host, entries)
    else:
        findings = [Finding({entry.path: ""}) for entry in entries]
    rows = list(zip(owners, entries, findings, strict=True))
    # In sysctl.d, a glob skips every key that any file names in full.
    named = {k for f, e, _ in rows if f.format == "sysctl" for k in (e.key, *e.excluded)}
    found: list[Candidate] = []
    later: list[str] = []
    for file, entry, finding in reversed(rows):
        line = Candidate(f"{file.name}:{entry.line}", shown_key(entry), HIDDEN, shipped=True)
        own = list(finding.now)
        if entry.is_glob and planner.bed:
            own = [
                p for p in own if dotted(p) not in named and not any(covers(o, p) for o in later)
            ]
        is_overridden = entry.path in later or bool(finding.now and not own)
        found.insert(0, _read(line, entry, finding, None if is_overridden else own, planner))
        if entry.path and line.status != "rejected":
            later.append(entry.path)
        if entry.remark and entry.path and not entry.rejected:
            line.add(f"Note that {entry.remark}.")
    for line, finding in zip(found, findings, strict=True):
        if finding.needs_an_earlier_line and line.status == "try":
            _tie_to_earlier(line, None if finding.enabled_by is None else found[finding.enabled_by])
    return found


def _tie_to_earlier(line: Candidate, earlier: Candidate | None) -> None:
    """Some keys bound each other, as ipfrag_low_thresh and ipfrag_high_thresh do."""
    if earlier and earlier.status == "try":
        line.needs = [earlier]
        line.add("The kernel takes this value only after an earlier line.")
    else:
        line.settings = []
        line.settle("not-read", _AFTER_AN_UNTRIED_LINE)


def _read(
    line: Candidate, entry: Directive, finding: Finding, own: list[str] | None, planner: Planner
) -> Candidate:
    """`own` has the paths that no other line sets instead, or is None if one sets them all."""
    line.known = line.key != HIDDEN and bool(finding.now or entry.key in REMOVED)
    if line.known:
        line.value = safe_value(entry.key, entry.value)
    if entry.rejected:
        return line.settle("rejected", entry.remark)
    if entry.kind == "unresolved":
        return line.settle("not-read", f"it was not tried, since {entry.remark}")
    if own is None:
        also = f", and {finding.refusal}" if finding.refusal else ""
        return line.settle("overridden", f"another line sets it instead{also}")
    if not own:
        why = REMOVED.get(entry.key, "its name is wrong, or its module or interface is not here")
        return line.settle("absent", f"this kernel has no such key: {why}")
    if finding.refusal:
        return line.settle("rejected", finding.refusal)
    if any(map(is_policy, [entry.key, *map(dotted, own)])):
        return line.settle("not-for-speed", policy_reason(entry.key, entry.value))
    if kind := _NAMES_AN_ALGORITHM.get(entry.key):
        if not re.fullmatch(r"\w+", entry.value):
            return line.settle("rejected", "its value is not the name of one algorithm")
        why = planner.probe(Setting(kind=kind, value=entry.value), planner.server)
        if why.startswith("this kernel has no"):
            return line.settle("absent", why)
    try:
        settings = [_setting(entry, path, finding.value or entry.value) for path in own]
    except (LabError, ValueError):
        return line.settle("not-read", "it was not tried, since the lab cannot set such a key")
    return _try_if_it_changes(line, entry, finding, dict(zip(own, settings, strict=True)), planner)


def _setting(entry: Directive, path: str, value: str) -> Setting:
    name = dotted(path) if entry.kind == "sysctl" else path
    return effective(knob_for(Setting(kind=entry.kind, name=name, value=value)).setting)


def _try_if_it_changes(
    line: Candidate,
    entry: Directive,
    finding: Finding,
    settings: dict[str, Setting],
    planner: Planner,
) -> Candidate:
    stock = {each.key: each.value for each in planner.stock(planner.server)}
    now = {
        s: stock.get(s.key) or _in_force(s, finding.now[p], planner) for p, s in settings.items()
    }
    first = next(iter(now))
    if why := planner.out_of_reach(first, planner.server):
        return line.settle("needs-host", why)
    if first.kind == "sysctl" and finding.was_written:
        obstacle = ""
    else:
        obstacle = next(filter(None, (planner.probe(each, planner.server) for each in now)), "")
    if obstacle or not finding.settable:
        is_local = not planner.can.change_the_machine
        why = without_value(obstacle, entry.key, entry.value) or "the lab may not write it here"
        line.settle("needs-host", _NEEDS_HOST if is_local and "root" not in why else why)
    elif all(_holds(entry, each.value, value) for each, value in now.items()):
        line.settle("already-set", "the host has it already")
    else:
        line.settings = list(now)  # all of a glob's keys, so that the run records which they were
        if first.value == entry.value:  # else the kernel ignored a part of it
            line.value = entry.value
        return line
    line.wanted, line.now = list(now), now[first] and safe_value(entry.key, now[first])
    return line


def _in_force(setting: Setting, in_its_file: str, planner: Planner) -> str:
    if setting.kind in _NAMES_AN_ALGORITHM.values() and planner.bed:
        return knob_for(setting).read(planner.bed) or ""
    return re.sub(r".*\[(.*)\].*", r"\1", in_its_file)  # `always [madvise] never` means madvise


def _holds(entry: Directive, value: str, now: str) -> bool:
    within = {">": max, "<": min}.get(entry.bound)
    if within and re.fullmatch(r"-?\d+", now):
        return within(int(now), int(entry.value)) == int(now)
    return bool(now) and now == value
