"""One setting of a tuning file, and how a sysctl's key maps to its file."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from rpslab.errors import LabError

MOST_CANDIDATES = 200
KERNELS_OWN = re.compile(r"(net|vm|kernel|fs|dev|abi|debug|user|sunrpc)[./]|/sys/")
UNKNOWN = "\ue000"  # stands for text that only running the file would give
_LONGEST = 4096  # a page, which is all that the kernel reads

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


def dotted(path: str) -> str:
    return path.removeprefix("/proc/sys/").translate(_SWAP_SEPARATORS)


def covers(glob: str, path: str) -> bool:
    patterns, parts = glob.split("/"), path.split("/")
    return len(patterns) == len(parts) and all(map(fnmatchcase, parts, patterns))


def is_plain_path(path: str) -> bool:
    """No part starts with a dot, so that neither it nor its glob can climb out of its folder."""
    return bool(_PATH.fullmatch(path)) and "/." not in path


def as_sysctl(written: Directive) -> Directive:
    name = sysctl_path(written.key).removeprefix("/proc/sys/")
    if UNKNOWN in written.key + written.value:
        return written.unresolved("it depends on a variable or a command that is not known here")
    if max(len(name), len(written.value)) > _LONGEST:
        return written.reject("it is too long for the kernel")
    if written.key.startswith("/proc/sys/"):
        return written.unresolved("a key is relative to /proc/sys, so leave that part out")
    if not is_plain_path(f"/{name}"):
        return written.reject("its key is not the name of a sysctl, like net.core.somaxconn")
    return replace(written, kind="sysctl", key=dotted(name), path=f"/proc/sys/{name}")


def stated(line: int, key: str, value: str) -> Directive:
    return as_sysctl(Directive(line, line, key.strip(), single_spaced(value)))


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def check_count(candidates: int) -> None:
    if candidates > MOST_CANDIDATES:
        raise LabError(
            f"it has over {MOST_CANDIDATES} settings. Keep the ones that you mean to change."
        )
