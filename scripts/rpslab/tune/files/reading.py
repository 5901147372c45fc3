"""A tuning file of either format, or the reason why it is refused."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from rpslab.errors import LabError
from rpslab.tune.files.directives import Directive
from rpslab.tune.files.sysctl import read_sysctl
from rpslab.tune.files.tuned import SECTION, read_tuned
from rpslab.user_text import plain_spaces, read_user_text

LARGEST_FILE = 1_000_000

_COMMAND = re.compile(
    r"(\$ )?(sudo|(/[a-z/]+/)?(sysctl|ethtool|modprobe|ip|tc|tee)|echo|printf|cat|ulimit|export"
    r"|set|for|if|while)\s+[^=\s]"
)
_YAML = re.compile(r"^(#cloud-config|[\w-]+: *\n( *- | +[\w.-]+:( |$)))", re.MULTILINE)


@dataclass(frozen=True)
class TuningFile:
    name: str
    format: Literal["sysctl", "tuned"]
    lines: list[str]  # without their ends, and with plain spaces, so that they can be written back
    entries: list[Directive]


def read_tuning_file(path: Path | str) -> TuningFile:
    try:
        text = plain_spaces(read_user_text(Path(path), LARGEST_FILE))
        return _parse(Path(path).name, text.removesuffix("\n").split("\n"))
    except LabError as error:
        raise LabError(f"Cannot tune from {path}: {error}") from None


def _parse(name: str, lines: list[str]) -> TuningFile:
    is_tuned = any(map(SECTION.fullmatch, lines))
    if _YAML.search("\n".join(lines)):
        raise LabError(
            "it is YAML, such as a Compose, Kubernetes or cloud-init file. Copy its settings to a "
            "file of their own, each as `net.core.somaxconn = 4096`."
        )
    for number, line in enumerate(lines, 1):
        # In a profile, an indented line may carry on a description.
        command = _COMMAND.match(line if is_tuned else line.lstrip())
        if command or (number == 1 and line.startswith("#!")):
            raise LabError(
                f"it is a shell script (see line {number}), and the lab never runs your file. "
                "Write each setting as `net.core.somaxconn = 4096`."
            )
    entries = read_tuned(lines) if is_tuned else read_sysctl(lines)
    if not any(is_tuned or each.path for each in entries):
        raise LabError("it has no settings. Write each one as `net.core.somaxconn = 4096`.")
    return TuningFile(name, "tuned" if is_tuned else "sysctl", lines, _with_overrides(entries))


def _with_overrides(entries: list[Directive]) -> list[Directive]:
    last = {each.path: each.line for each in entries if each.path}
    return [
        replace(each, overridden_by=last[each.path])
        if last.get(each.path, each.line) != each.line
        else each
        for each in entries
    ]
