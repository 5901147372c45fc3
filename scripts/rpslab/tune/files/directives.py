"""One setting of a tuning file, and how a sysctl's key maps to its file."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from rpslab.errors import LabError

MOST_CANDIDATES = 200

_SWAP_SEPARATORS = str.maketrans("./", "/.")
# No space, quote or dollar sign: a path goes into shell scripts unquoted, for its glob to expand.
_PATH = re.compile(r"(/[\w.:@+*?!\[\]-]+){2,}", re.ASCII)


@dataclass(frozen=True)
class Directive:
    line: int  # from 1
    last_line: int
    key: str  # dotted for a sysctl, a path for sysfs
    value: str  # with single spaces
    kind: Literal["sysctl", "sysfs", "unresolved"] = "unresolved"
    path: str = ""  # under /proc/sys or /sys; it may hold a glob
    bound: Literal["", ">", "<"] = ""  # TuneD raises (>) or lowers (<) to the value, never back
    may_fail: bool = False
    overridden_by: int | None = None  # the later line that sets the same path
    excluded: tuple[str, ...] = ()  # the dotted keys that its glob skips
    remark: str = ""  # why it is unresolved or rejected, or else a caution. It quotes no line
    rejected: bool = False  # as written, it would take effect on no host

    @property
    def is_glob(self) -> bool:
        return any(mark in self.path for mark in "*?[")

    def unresolved(self, why: str) -> "Directive":
        return replace(self, kind="unresolved", path="", remark=why)

    def reject(self, why: str) -> "Directive":
        return replace(self, rejected=True, remark=why)


def sysctl_path(key: str) -> str:
    """As in sysctl.d(5): if the first separator is a dot, dots and slashes trade places."""
    is_dotted = re.match(r"[^./]*\.", key)
    return "/proc/sys/" + (key.translate(_SWAP_SEPARATORS) if is_dotted else key)


def covers(glob: str, path: str) -> bool:
    patterns, parts = glob.split("/"), path.split("/")
    return len(patterns) == len(parts) and all(map(fnmatchcase, parts, patterns))


def is_plain_path(path: str) -> bool:
    """No part starts with a dot, so that neither it nor its glob can climb out of its folder."""
    return bool(_PATH.fullmatch(path)) and "/." not in path


def as_sysctl(written: Directive) -> Directive:
    name = sysctl_path(written.key).removeprefix("/proc/sys/")
    if written.key.startswith("/proc/sys/"):
        return written.unresolved("a key is relative to /proc/sys, so leave that part out")
    if not is_plain_path(f"/{name}"):
        return written.unresolved("its key is not the name of a sysctl, like net.core.somaxconn")
    key = name.translate(_SWAP_SEPARATORS)
    return replace(written, kind="sysctl", key=key, path=f"/proc/sys/{name}")


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def check_count(candidates: int) -> None:
    if candidates > MOST_CANDIDATES:
        raise LabError(
            f"it has over {MOST_CANDIDATES} settings. Keep the ones that you mean to change."
        )
