"""The lines of sysctl.conf(5) and sysctl.d(5)."""

import re
from dataclasses import replace

from rpslab.tune.files.directives import (
    UNKNOWN,
    Directive,
    as_sysctl,
    check_count,
    covers,
    single_spaced,
)

SYSCTL_FILE = re.compile(r"/sysctl\.(conf|d/[^/]+)$")

_QUOTES = tuple("\"'\u201c\u2018")
_NUMBERS = re.compile(r"(-?(0x[0-9a-f]+|\d+) )+", re.IGNORECASE)
# These take any text, so a quote or a # is theirs to keep.
_FREE_TEXT = re.compile(r"kernel\.(core_pattern|domainname|hostname|hotplug|modprobe|poweroff_cmd)")


def read_sysctl(lines: list[tuple[int, str]]) -> list[Directive]:
    """Each line comes with its number, since it may be from inside a script."""
    stated = [(n, text.strip()) for n, text in lines if text.strip()[:1] not in ("", "#", ";")]
    check_count(sum("=" in text or not text.startswith("-") for _, text in stated))
    check_count(len(stated) // 2)  # exclusions are no candidates, but are not endless either
    read = [(_directive(number, text), "=" in text) for number, text in stated]
    globs = [each for each, sets in read if sets and each.is_glob]
    # A glob skips every key that a line names in full, before it or after.
    named = [each for each, _ in read if each.path and not each.is_glob]

    entries = []
    for each, sets in read:
        if not sets and each.path:
            if each not in named or not any(covers(glob.path, each.path) for glob in globs):
                entries.append(each.unresolved("it exempts a key from a glob in some other file"))
        elif each.is_glob:
            skipped = {other.key for other in named if covers(each.path, other.path)}
            entries.append(replace(each, excluded=tuple(sorted(skipped))))
        else:
            entries.append(each)
    return entries


def _directive(number: int, text: str) -> Directive:
    may_fail = text.startswith("-")
    key, equals, value = text.removeprefix("-").partition("=")
    written = Directive(number, number, single_spaced(key), single_spaced(value), may_fail=may_fail)
    if not equals and UNKNOWN not in text and not (may_fail and as_sysctl(written).path):
        return written.reject("it is not of the form `key = value`")
    setting = as_sysctl(written)
    return _as_the_kernel_reads(setting) if setting.path else setting


def _as_the_kernel_reads(setting: Directive) -> Directive:
    """Neither sysctl nor systemd takes off quotes or a trailing comment."""
    if _FREE_TEXT.fullmatch(setting.key):
        return setting
    if setting.value.startswith(_QUOTES):
        return setting.reject("the quotes are sent as part of the value, which the kernel refuses")
    before, *comment = re.split(r"#|;|//", setting.value, maxsplit=1)
    if not comment:
        return setting
    if _NUMBERS.fullmatch(before):
        caution = "its comment is sent to the kernel too, which ignores it only after a number"
        return replace(setting, value=before.strip(), remark=caution)
    return setting.reject("its comment is sent as part of the value. Give it a line of its own")
