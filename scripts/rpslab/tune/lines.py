"""A tuning file's lines as candidates. What needs no load is settled here, on the host."""

import re
from collections.abc import Sequence

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.knobs.kinds import effective, knob_for
from rpslab.measure.planning import Planner
from rpslab.model.catalogue import catalogue, is_policy, policy_reason
from rpslab.model.setting import Setting
from rpslab.tune.candidate import Candidate
from rpslab.tune.files import Directive, TuningFile
from rpslab.tune.files.directives import covers
from rpslab.tune.files.privacy import HIDDEN, safe_value, shown_key, without_value

REMOVED = {key: each.removed for key, each in catalogue().items() if each.removed}

_SWAP_SEPARATORS = str.maketrans("./", "/.")
_NEEDS_HOST = "it is machine-wide, which the local target never changes. Use --target ssh or aws"


def line_candidates(files: Sequence[TuningFile], planner: Planner) -> list[Candidate]:
    entries = [(file, entry) for file in files for entry in file.entries]
    # In sysctl.d, a glob skips every key that any file names in full.
    named = {k for f, e in entries if f.format == "sysctl" for k in (e.key, *e.excluded)}
    found: list[Candidate] = []
    later: list[str] = []
    for file, entry in reversed(entries):
        line = Candidate(f"{file.name}:{entry.line}", shown_key(entry), HIDDEN, shipped=True)
        found.insert(0, _read(line, entry, planner, named, later))
        if line.status != "rejected":
            later.append(entry.path)
        if entry.remark and entry.path and not entry.rejected:
            line.add(f"Note that {entry.remark}.")
    return found


def _read(
    line: Candidate, entry: Directive, planner: Planner, named: set[str], later: list[str]
) -> Candidate:
    if entry.kind == "unresolved":
        return line.settle("rejected", f"it was not tried, since {entry.remark}")
    host = planner.bed.server.host if planner.bed else None
    here = _paths(host, entry) if host else [entry.path]
    exists = bool(here or (host and _paths(host.machine, entry)))
    line.known = line.key != HIDDEN and (exists or entry.key in REMOVED)
    if line.known:
        line.value = safe_value(entry.key, entry.value)
    own = here
    if entry.is_glob and host:
        own = [p for p in here if _dotted(p) not in named and not any(covers(o, p) for o in later)]
    if entry.overridden_by or entry.path in later or (here and not own):
        return line.settle("overridden", "another line sets it instead")
    if entry.rejected:
        return line.settle("rejected", entry.remark)
    if not exists:
        why = REMOVED.get(entry.key, "its name is wrong, or its module or interface is not here")
        return line.settle("absent", f"this kernel has no such key: {why}")
    if any(map(is_policy, [entry.key, *map(_dotted, own)])):
        return line.settle("not-for-speed", policy_reason(entry.key, entry.value))
    if not here:
        return line.settle("needs-host", _NEEDS_HOST)
    try:
        settings = [effective(_setting(entry, path)) for path in own]
        changes = [_change(each, entry, planner) for each in settings]
    except _Settled as settled:
        return line.settle(*settled.args)
    if not any(changes):
        line.wanted = settings
        return line.settle("already-set", "stock has it already")
    # All of a glob's keys, so that the run records which were this line's.
    line.settings = [new or same for new, same in zip(changes, settings, strict=True)]
    if line.settings[0].value == entry.value:  # else the kernel ignored a part of it
        line.value = entry.value
    return line


class _Settled(Exception):
    """A status and its reason."""


def _paths(host: Host, entry: Directive) -> list[str]:
    # The reader lets no space, quote or dollar sign into a path.
    script = f'for path in {entry.path}; do [ ! -f "$path" ] || echo "$path"; done'
    return host.run(script).split()


def _dotted(path: str) -> str:
    return path.removeprefix("/proc/sys/").translate(_SWAP_SEPARATORS)


def _setting(entry: Directive, path: str) -> Setting:
    name = _dotted(path) if entry.kind == "sysctl" else path
    try:
        return knob_for(Setting(kind=entry.kind, name=name, value=entry.value)).setting
    except (LabError, ValueError):
        raise _Settled(
            "rejected", "it was not tried, since the lab cannot set such a key"
        ) from None


def _change(setting: Setting, entry: Directive, planner: Planner) -> Setting | None:
    """The setting as the kernel would hold it; None if that is what stock has."""
    knob, bed = knob_for(setting), planner.bed
    if knob.scope == "host" and not planner.can.change_the_machine:
        raise _Settled("needs-host", _NEEDS_HOST)
    if why := planner.out_of_reach(setting, planner.server):
        raise _Settled("needs-host", why)
    if why := planner.probe(setting, planner.server):
        raise _Settled("rejected", without_value(why, entry.key, entry.value))
    if bed is None:
        return setting
    if setting.kind == "sysctl" and knob.scope == "namespace":
        setting = _as_the_kernel_holds(setting, bed.server.host)
    now = knob.read(bed) or ""
    within = {">": max, "<": min}.get(entry.bound)
    if within and re.fullmatch(r"-?\d+", now) and within(int(now), int(entry.value)) == int(now):
        return None
    return None if planner.in_stock(setting) else setting


def _as_the_kernel_holds(setting: Setting, host: Host) -> Setting:
    """Written in a namespace that ends at once, and read back."""
    path = "/proc/sys/" + setting.name.replace(".", "/")
    write = f"[ -e {path} ] || exit 0; /bin/echo {quote(setting.value)} >{path} && cat {path}"
    outcome = host.execute(f"unshare --net sh -c {quote(write)}")
    if outcome.status:
        said = outcome.errors.strip().rpartition(": ")[2]
        raise _Settled("rejected", f"the kernel refuses that value ({said})")
    return setting.model_copy(update={"value": " ".join(outcome.output.split()) or setting.value})
