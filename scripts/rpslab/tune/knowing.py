"""What the catalogue settles about a file's lines before any load is sent."""

import re
from collections.abc import Sequence

from rpslab.measure.hosts.host import Host
from rpslab.model.catalogue import KnownSetting, known
from rpslab.tune.candidate import Candidate

_ON_THE_HOST = "This host has it already, so it is tried against Linux's default, {default}."
_NO_YARDSTICK = (
    "It was not tried, since its default differs from host to host. "
    "To try it, search on a host that lacks the line."
)


def apply_catalogue(lines: Sequence[Candidate], host: Host | None) -> None:
    by_key = {line.key: line for line in lines if line.status not in ("overridden", "rejected")}
    for line in by_key.values():
        if not (facts := known(line.key)) or line.status not in (
            "try",
            "already-set",
            "needs-host",
        ):
            continue
        if why := _why_idle(facts, by_key, host):
            line.settings = []
            line.settle("not-exercised", why)
        elif line.status == "already-set":
            _try_against_default(line, facts)
    for line in by_key.values():
        if (facts := known(line.key)) and line.status == "try" and not line.judged_with:
            _pair(line, facts, by_key.get(facts.pair))


def _why_idle(facts: KnownSetting, lines: dict[str, Candidate], host: Host | None) -> str:
    if facts.inert and not (facts.inert_since and _is_older(host, facts.inert_since)):
        return facts.inert
    if not (needed := facts.only_if) or not host:
        return ""
    path = "/proc/sys/" + needed.key.replace(".", "/")
    value = lines[needed.key].value if needed.key in lines else host.execute(f"cat {path}").output
    if value.strip() in (needed.value, ""):
        return ""
    return f"it acts only with {needed.key} = {needed.value}, and that is {value.strip()} here"


def _is_older(host: Host | None, version: str) -> bool:
    running = host.run("uname -r") if host else "0"
    ours, theirs = ([*map(int, re.findall(r"\d+", each)[:2])] for each in (running, version))
    return ours < theirs


def _try_against_default(line: Candidate, facts: KnownSetting) -> None:
    """People search on the host that has their file. Without the line it would have the default."""
    if facts.default_varies and not facts.default.isidentifier():
        line.add(_NO_YARDSTICK)
    elif facts.default and len(line.wanted) == 1:
        default = line.wanted[0].model_copy(update={"value": facts.default})
        if default.value != line.wanted[0].value == line.now:  # else it is a bound, as TuneD has
            line.settings, line.without = line.wanted, [default]
            line.settle("try", _ON_THE_HOST.format(default=facts.default))


def _pair(line: Candidate, facts: KnownSetting, other: Candidate | None) -> None:
    """Two lines that work together, as bbr and fq do, are tried together or left alone."""
    theirs = other and known(other.key)
    if not (other and theirs) or (line.value, other.value) != (facts.usual, theirs.usual):
        return
    if other.status == "try":
        lead, second = sorted([line, other], key=lambda each: "congestion" not in each.key)
        lead.needs, second.judged_with = [*lead.needs, second], lead
    elif other.status != "already-set":
        line.lacks_partner = f"{other.key} = {other.value}"
