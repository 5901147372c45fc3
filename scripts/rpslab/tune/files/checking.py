"""What a host makes of each setting, in a few round trips that change nothing on it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.knobs.files import may_be_per_namespace
from rpslab.tune.files.directives import Directive, dotted, single_spaced

_LOOK = """look() {
    n=$1; shift
    for p; do
        [ ! -f "$p" ] || printf '%s\\t%s\\t%s\\t%s\\n' \\
            "$n" "$p" "$(stat -Lc %A "$p")" "$(head -n1 "$p" 2>/dev/null)"
    done
}
"""
# A new namespace shows a machine-wide key as read-only, or not at all. The shell's own printf
# would not say why a write failed.
_WRITE = """export LC_ALL=C
put() { { printf '%s\\n' "$2" | cat >"$1"; } 2>&1; }
try() {
    [ -w "$2" ] || return 0
    old=$(cat "$2" 2>/dev/null)
    said=$(put "$2" "$3")
    printf '%s\\t%s\\t%s\\n' "$1" "${said##*: }" "$(head -n1 "$2" 2>/dev/null)"
    [ -z "$alone" ] || put "$2" "$old" >/dev/null || :
}
after() {
    before=$(cat "$2" 2>/dev/null)
    ! put "$2" "$3" >/dev/null || try "$1" "$4" "$5"
    put "$2" "$before" >/dev/null || :
}
"""
_INTERFACE = re.compile(r"(?<=/)(conf|neigh)/(?!all/|default/)[^/]+/")
_NUMBER = re.compile(r"-?(0x[0-9a-f]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})", re.IGNORECASE)
_ONLY_LOOKS_NUMERIC = re.compile(r"mask|bitmap|name$|pattern$")
# A namespace may refuse an algorithm that the machine would take, so its knob checks it.
_CHECKED_BY_ITS_KNOB = "net.ipv4.tcp_congestion_control"


@dataclass
class Finding:
    now: dict[str, str] = field(default_factory=dict)  # by path, for each that it matches
    settable: bool = True  # where the server runs
    refusal: str = ""  # why the value would not take effect. It does not quote the value
    value: str = ""  # as the kernel would hold it, if that is known
    was_written: bool = False
    needs_an_earlier_line: bool = False
    enabled_by: int | None = None  # the index of that line, if one is enough


def check(host: Host, entries: Sequence[Directive]) -> list[Finding]:
    """`host` is where the server runs, and the entries are in the order in which they apply."""
    here = _look(host, entries)
    on_machine = here if host.machine is host else _look(host.machine, entries)
    findings = []
    for n, entry in enumerate(entries):
        files = here[n] or on_machine[n]
        finding = Finding({path: now for path, (_, now) in files.items()})
        finding.settable = bool(here[n]) and all(mode[1:3] == "rw" for mode, _ in here[n].values())
        modes = [mode for mode, _ in on_machine[n].values()]
        # In a container, the machine's own network keys look read-only too.
        if modes and all("w" not in mode for mode in modes) and not entry.key.startswith("net."):
            finding.refusal = "the kernel lets nobody write that key"
        elif files:
            _check_form(entry, finding)
        findings.append(finding)
    _write_in_a_namespace(host.machine, entries, findings)
    return findings


def _look(host: Host, entries: Sequence[Directive]) -> dict[int, dict[str, tuple[str, str]]]:
    """The mode and the value of each entry's files."""
    # The reader lets no space, quote or dollar sign into a path.
    script = _LOOK + "".join(f"look {n} {e.path}\n" for n, e in enumerate(entries) if e.path)
    found: dict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
    for row in host.run("sh", script.encode(), doing="read the settings").split("\n")[:-1]:
        n, path, mode, now = row.split("\t", 3)
        found[int(n)][path] = mode, single_spaced(now)
    return found


def _check_form(entry: Directive, finding: Finding) -> None:
    now = next(iter(finding.now.values()))
    fields = re.sub(r"[][]", "", now).split()
    if entry.kind == "sysfs":
        if "[" in now and entry.value not in fields:
            finding.refusal = f"its value must be one of {', '.join(fields)}"
    elif _are_numbers(fields) and not _ONLY_LOOKS_NUMERIC.search(entry.key):
        given = entry.value.split()[: len(fields)]  # the kernel ignores any more
        if _are_numbers(given):
            finding.value = " ".join(given)
        else:
            finding.refusal = "the kernel takes only whole numbers here, with no unit"


def _are_numbers(words: list[str]) -> bool:
    return bool(words) and all(map(_NUMBER.fullmatch, words))


def _write_in_a_namespace(
    machine: Host, entries: Sequence[Directive], findings: list[Finding]
) -> None:
    """In order, as one line can make the next valid. Then each alone, to learn where one did."""
    writes: dict[int, str] = {}  # a path and a value, as shell words
    for n, (entry, finding) in enumerate(zip(entries, findings, strict=True)):
        path = next(iter(finding.now), "")
        is_safe = may_be_per_namespace(dotted(path))
        if is_safe and not entry.rejected and entry.key != _CHECKED_BY_ITS_KNOB:
            on_loopback = _INTERFACE.sub(r"\1/lo/", path)  # a new namespace has no other
            writes[n] = f"{quote(on_loopback)} {quote(entry.value)}"
    if not writes:
        return
    both = 's=$(cat); for alone in "" 1; do printf "%s\\n" "$s" | alone=$alone unshare --net sh'
    doing = "try the values in a new network namespace"
    script = _WRITE + "".join(f"try {n} {write}\n" for n, write in writes.items())
    said = machine.run(f"{both} || exit; done", script.encode(), doing=doing)
    seen = set()
    for row in said.split("\n")[:-1]:
        number, error, held = row.split("\t", 2)
        finding = findings[int(number)]
        if number in seen:
            finding.needs_an_earlier_line = bool(error and not finding.refusal)
        elif error in ("Operation not permitted", "Permission denied"):
            finding.settable = False  # it takes real root, which says nothing of the value
        else:
            finding.refusal = f"the kernel refuses that value ({error})" if error else ""
            finding.value, finding.was_written = single_spaced(held), True
        seen.add(number)
    in_force = {entries[n].path: n for n in writes}.values()
    for n in (n for n in in_force if findings[n].needs_an_earlier_line):
        earlier = {m: writes[m] for m in in_force if m < n}
        findings[n].enabled_by = _enabler(machine, earlier, writes[n])


def _enabler(machine: Host, earlier: dict[int, str], write: str) -> int | None:
    """Which of the earlier writes makes the kernel take this one."""
    script = _WRITE + "".join(f"after {n} {first} {write}\n" for n, first in earlier.items())
    doing = "find the line that another depends on"
    said = machine.run("alone=1 unshare --net sh", script.encode(), doing=doing)
    rows = (row.split("\t") for row in said.split("\n")[:-1])
    return next((int(n) for n, error, *_ in rows if not error), None)
