"""A TuneD profile: its sysctl and sysfs plug-ins, and its variables.

TuneD reads it with configparser, whose rules these are; that module keeps no line numbers.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rpslab.errors import LabError
from rpslab.tune.files.directives import (
    Directive,
    as_sysctl,
    check_count,
    is_plain_path,
    single_spaced,
)
from rpslab.user_text import plain_spaces, read_user_text

PROFILE = "tuned.conf"
FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
SECTION = re.compile(r"\s*\[([\w .-]{1,100})\]\s*([#;].*)?")

_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"(?<!\\)\$\{(\w+)\}")
_LONGEST_VALUE = 4096  # a page, which is all that the kernel reads
_MOST_PROFILES, _LARGEST_PROFILE = 20, 1_000_000
_TRUE = ("True", "true", "1")
_DESCRIPTIONS = {"summary", "description"}
_CONDITIONS = ("cpuinfo_regex", "uname_regex")
# Options of any section, which say how TuneD treats it and set nothing themselves.
_BOOKKEEPING = {"type", "enabled", "priority", "replace", "drop", "prepend", "devices"}
_ELSEWHERE = {
    "include": "the file of variables that it includes is not read",
    "script_pre": "the lab runs no script of yours",
    "script_post": "the lab runs no script of yours",
}


class TunedProfile:
    def __init__(self, path: Path, lines: list[str]) -> None:
        self.path, self.lines = path, lines
        self.sections, self.problems = _sections(list(map(plain_spaces, lines)))

    def given(self, section: str) -> dict[str, str]:
        return {option.key: option.value for option in self.sections.get(section, [])}

    def removes(self, section: str, key: str) -> bool:
        """Whether it takes that option out of the profiles that it includes."""
        given = self.given(section)
        is_off = given.get("enabled", "1") not in _TRUE
        return is_off or given.get("replace") in _TRUE or key in _names(given.get("drop", ""))


def read_profiles(last: TunedProfile) -> Iterator[tuple[TunedProfile, list[Directive]]]:
    """What it includes comes first. As in TuneD, they all share one set of variables."""
    chain = _with_included(last, [last.path.resolve()])
    variables: dict[str, str] = {}
    for profile in chain:
        for option in profile.sections.pop("variables", []):
            variable = _expanded(option, variables)
            variables[option.key] = variable.value
            if why := variable.remark or _ELSEWHERE.get(option.key):
                profile.problems.append(_foreign("variables", option, why))
    for index, profile in enumerate(chain):
        entries = list(profile.problems)
        for name, options in profile.sections.items():
            for entry in _unit(name, options, variables):
                if any(later.removes(name, entry.key) for later in chain[index + 1 :]):
                    entry = entry.unresolved("a later profile removes it")
                entries.append(entry)
        check_count(len(entries))
        yield profile, sorted(entries, key=lambda each: each.line)


def _names(listed: str) -> list[str]:
    return [name.strip() for name in re.split("[,;]", listed) if name.strip()]


def _with_included(profile: TunedProfile, seen: list[Path]) -> list[TunedProfile]:
    chain = []
    for option in profile.sections.pop("main", []):
        if option.key not in (*_DESCRIPTIONS, "include"):
            profile.problems.append(option.unresolved("the lab does not read it"))
        for name in _names(option.value) if option.key == "include" else []:
            places = _places(name.removeprefix("-"), profile.path)
            if path := next((each for each in places if each not in seen), None):
                seen.append(path)
                if len(seen) > _MOST_PROFILES:
                    raise LabError(f"it includes over {_MOST_PROFILES} profiles.")
                chain += _with_included(_included(path), seen)
            elif not places and not name.startswith("-"):
                why = "a profile that it includes is neither beside it nor in TuneD's folders"
                profile.problems.append(option.unresolved(why))
    return [*chain, profile]


def _places(name: str, includer: Path) -> list[Path]:
    """The first that is not the includer itself: one in /etc may extend its namesake in /usr."""
    if not re.fullmatch(r"\w[\w.+-]{0,200}", name):
        return []
    own = includer.resolve()
    paths = (Path(folder, name, PROFILE) for folder in (own.parent.parent, own.parent, *FOLDERS))
    return [path.resolve() for path in paths if path.is_file() and path.resolve() != own][:1]


def _included(path: Path) -> TunedProfile:
    try:
        return TunedProfile(
            path, read_user_text(path, _LARGEST_PROFILE).removesuffix("\n").split("\n")
        )
    except LabError as error:
        raise LabError(f"it includes {path}, and {error}") from None


def _sections(lines: list[str]) -> tuple[dict[str, list[Directive]], list[Directive]]:
    """Each section's options as written, and the lines that TuneD could not parse."""
    sections: dict[str, list[Directive]] = defaultdict(list)
    broken: list[Directive] = []
    name, open_indent, stated = "", None, 0
    for number, line in enumerate(lines, 1):
        text = single_spaced(_COMMENT.sub("", line))
        if not text or text.startswith(";"):
            continue
        stated += 1
        check_count(stated // 5)  # far more than any profile of that many settings needs
        indent = len(line) - len(line.lstrip())
        key, equals, value = (part.strip() for part in text.partition("="))
        option = Directive(number, number, key, value)
        if open_indent is not None and indent > open_indent:
            last = sections[name][-1]
            sections[name][-1] = replace(
                last, last_line=number, value=f"{last.value} {text}".strip()
            )
        elif header := SECTION.fullmatch(text):
            name, open_indent = header[1], None
        elif not name:
            broken.append(option.reject("it is in no [section], so TuneD refuses the profile"))
        elif not (key and equals):
            broken.append(option.reject("it is not `key=value`, so TuneD refuses the profile"))
        else:
            sections[name].append(option)
            open_indent = indent
    return sections, broken


def _unit(name: str, options: list[Directive], variables: dict[str, str]) -> list[Directive]:
    given = {option.key: option.value for option in options}
    plugin = given.get("type", name)
    conditions = " and ".join(key for key in _CONDITIONS if key in given)
    entries = []
    for option in options:
        if option.key in _BOOKKEEPING or option.key in _CONDITIONS:
            continue
        if plugin not in ("sysctl", "sysfs"):
            entry = _foreign(name, option, "the lab applies only TuneD's sysctl and sysfs plug-ins")
        elif option.key in _ELSEWHERE:
            entry = _foreign(name, option, _ELSEWHERE[option.key])
        elif given.get("enabled", "1") not in _TRUE:
            entry = option.unresolved("its section is not enabled")
        elif conditions:
            entry = option.unresolved(f"it applies only to hosts that match its {conditions}")
        else:
            entry = _sysctl(option, variables) if plugin == "sysctl" else _sysfs(option, variables)
        if entry.path and option.last_line > option.line and "=" in option.value:
            entry = entry.reject("TuneD reads the indented lines below it as part of its value")
        entries.append(entry)
    return entries


def _foreign(section: str, option: Directive, why: str) -> Directive:
    return replace(option, key=f"[{section}] {option.key}").unresolved(why)


def _expanded(option: Directive, variables: dict[str, str]) -> Directive:
    if len(option.value) > _LONGEST_VALUE:
        return replace(option, value="${…}").unresolved("its value is too long for the kernel")
    value = _VARIABLE.sub(lambda use: variables.get(use[1], use[0]), option.value)
    if len(value) > _LONGEST_VALUE:
        return option.unresolved("its value is too long for the kernel")
    if left := re.search(r"\$\{[^}]*\}?", value):
        cause = "a function that only TuneD can run" if ":" in left[0] else "not set in [variables]"
        return option.unresolved(f"its ${{…}} is {cause}")
    return replace(option, value=single_spaced(value))


def _sysctl(option: Directive, variables: dict[str, str]) -> Directive:
    unquoted = re.sub(r'^"(.*)"$', r"\1", option.value)
    setting = _expanded(replace(option, value=unquoted), variables)
    if setting.remark or not (setting := as_sysctl(setting)).path:
        return setting
    if setting.is_glob or setting.key != option.key or option.key.startswith("-"):
        return setting.reject("TuneD takes only a dotted key, with no glob and no leading dash")
    if setting.value.startswith((">", "<")):
        number = setting.value[1:].strip()
        if not re.fullmatch(r"-?\d+", number):
            return setting.reject("TuneD's > and < work only on a single whole number")
        return replace(setting, value=number, bound=">" if setting.value[0] == ">" else "<")
    if setting.value.startswith(("'", "\u201c")):
        return setting.reject("TuneD takes off only straight double quotes")
    return setting


def _sysfs(option: Directive, variables: dict[str, str]) -> Directive:
    setting, path = _expanded(option, variables), posixpath.normpath(option.key)
    if setting.remark:
        return setting
    if not (path.startswith("/sys/") and is_plain_path(path)):
        return setting.unresolved("its key is not a plain path under /sys")
    return replace(setting, kind="sysfs", key=path, path=path)
