"""What --from names, as tuning files in the order in which they apply."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent
from typing import Literal

from rpslab.errors import LabError
from rpslab.tune.files.directives import KERNELS_OWN, Directive
from rpslab.tune.files.manifests import read_toml, read_yaml
from rpslab.tune.files.shell import read_script
from rpslab.tune.files.sysctl import read_sysctl
from rpslab.tune.files.tuned import PROFILE, SECTION, TunedProfile, read_profiles
from rpslab.user_text import plain_spaces, read_user_text

Format = Literal["sysctl", "tuned", "shell", "YAML", "TOML"]
LARGEST_FILE, MOST_FILES = 1_000_000, 100

_SUFFIXES: dict[str, Format] = {".sh": "shell", ".yml": "YAML", ".yaml": "YAML", ".toml": "TOML"}
_OTHER_FORMS = {
    r".*\.(tf|tfvars|hcl)": "Terraform or HCL",
    r".*\.nix": "Nix",
    r".*\.pp": "a Puppet manifest",
    r".*\.rb": "Ruby",
    r".*\.(j2|erb|tpl|tftpl)": "a template",
    r".*\.service": "a systemd unit",
    r"(Docker|Container)file.*": "a Dockerfile",
}
_TOML = re.compile(r"^[ \t]*\[? ?settings[.\]]", re.MULTILINE)
_YAML = re.compile(r"^[ \t]*(#cloud-config|---$|(- +)?[\w.-]+:( |$))|\A\s*(\[\s*)?\{", re.MULTILINE)
_SETTING = re.compile(r"^[ \t]*-?\w+[./][\w./*-]+ *=", re.MULTILINE)
_COMMAND = re.compile(r"\s*(\$ )?(sudo|(/[a-z/]+/)?sysctl|echo|printf|cat|tee)\s+[^=\s]")
_SPOILT_INDENT = re.compile(r"^ *[\u00a0\u2007\u202f]", re.MULTILINE)
_HOW = "Write each setting as `net.core.somaxconn = 4096`, in a file of their own."
_INVISIBLE = (
    "it holds a no-break or zero-width space, as text copied from a web page does, and that stops "
    "it from applying. Type the line again"
)


@dataclass(frozen=True)
class TuningFile:
    name: str  # with as many of its folders as tell it from the others
    format: Format
    lines: list[str]  # as written, to be written back. Empty unless it holds only settings
    entries: list[Directive]

    @property
    def holds_only_settings(self) -> bool:
        return self.format in ("sysctl", "tuned")

    @property
    def annotated_name(self) -> str:
        return self.name if self.holds_only_settings else f"{self.name}.conf"


def read_tuning_files(paths: Sequence[Path]) -> list[TuningFile]:
    """A file that is named twice, or named and included, counts where it first comes."""
    files: dict[Path, TuningFile] = {}
    for path in (file for each in paths for file in _files_in(each)):
        with _blaming(path):
            for own, file in _read(path):
                files[next((p for p in files if p.samefile(own)), own)] = file
            if len(files) > MOST_FILES:
                raise LabError(f"that makes over {MOST_FILES} files. Give only those you need.")
    if paths and not any(map(_has_settings, files.values())):
        with _blaming(", ".join(map(str, paths))):
            why = _first_remark([each for file in files.values() for each in file.entries])
            raise LabError(f"it has no settings that the lab can read{why}. {_HOW}")
    return [replace(file, name=_name(path, list(files))) for path, file in files.items()]


@contextmanager
def _blaming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LabError(f"Cannot tune from {path}: {error}") from None
    except OSError as error:
        raise LabError(f"Cannot tune from {path}: it cannot be read ({error.strerror}).") from None
    except RecursionError:
        raise LabError(f"Cannot tune from {path}: it is nested too deeply. {_HOW}") from None


def _files_in(path: Path) -> list[Path]:
    with _blaming(path):
        if not path.is_dir():
            return [path]
        if (path / PROFILE).is_file():
            return [path / PROFILE]
        if files := sorted(p for p in path.iterdir() if p.suffix == ".conf" and p.is_file()):
            return files
        raise LabError("the folder has no .conf file. Name a file in it, or one profile's folder.")


def _name(path: Path, every: list[Path]) -> str:
    parts, others = path.resolve().parent.parts[1:], [p for p in every if p != path]
    name = path.name
    for folder in reversed(parts):
        if not any(
            f"{other.resolve().parent}/{other.name}".endswith(f"/{name}") for other in others
        ):
            break
        name = f"{folder}/{name}"
    return name


def _first_remark(entries: list[Directive]) -> str:
    return next((f" (line {each.line}: {each.remark})" for each in entries if each.remark), "")


def _has_settings(file: TuningFile) -> bool:
    return any(each.path and KERNELS_OWN.match(each.key) for each in file.entries)


def _read(path: Path) -> Iterator[tuple[Path, TuningFile]]:
    for pattern, form in _OTHER_FORMS.items():
        if re.fullmatch(pattern, path.name):
            raise LabError(f"it is {form}, which the lab does not read. {_HOW}")
    written = read_user_text(path, LARGEST_FILE)
    text, lines = plain_spaces(written), written.removesuffix("\n").split("\n")
    format = _format(path, text)
    if format == "tuned":
        for profile, entries in read_profiles(TunedProfile(path, lines)):
            yield profile.path, _file(format, profile.lines, entries)
    elif format == "sysctl":
        file = _file(format, lines, _read_conf(text.split("\n")))
        if file.entries and path.suffix != ".conf" and not _has_settings(file):
            raise LabError(f"it is no sysctl file, TuneD profile, script, YAML or TOML. {_HOW}")
        yield path, file
    else:
        if format != "shell" and (indent := _SPOILT_INDENT.search(written)):
            number = written.count("\n", 0, indent.end()) + 1
            raise LabError(
                f"line {number} is indented with a no-break space, which {format} does not take "
                "for a space. Type its indentation again."
            )
        reader = {"shell": read_script, "YAML": read_yaml, "TOML": read_toml}[format]
        file = _file(format, lines, reader(dedent(text)))
        if not _has_settings(file):
            why = _first_remark(file.entries)
            raise LabError(f"it is {format}, with no sysctl that the lab can read{why}. {_HOW}")
        yield path, replace(file, lines=[])


def _format(path: Path, text: str) -> Format:
    lines = text.split("\n")
    if text.lstrip().startswith("#cloud-config"):
        return "YAML"
    if by_name := _SUFFIXES.get(path.suffix.lower()):
        return by_name
    if text.lstrip().startswith("#!"):
        return "shell"
    if _TOML.search(text):
        return "TOML"
    commands = [line for line in lines if _COMMAND.match(line)]
    has_here_document = any("<<" in line for line in commands)
    if any(map(SECTION.fullmatch, lines)) and not has_here_document:
        return "tuned"
    first = next((line for line in lines if line.strip()[:1] not in ("", "#", ";")), "")
    if _YAML.match(first) and not (path.suffix == ".conf" and _SETTING.search(text)):
        return "YAML"
    if commands and path.suffix != ".conf" and (has_here_document or not _SETTING.search(text)):
        return "shell"
    return "sysctl"


def _read_conf(lines: list[str]) -> list[Directive]:
    """A command among the settings is that line's fault alone."""
    why = "it is a shell command, which a sysctl file cannot hold. Write it as `key = value`"
    entries = read_sysctl(list(enumerate(lines, 1)))
    for index, each in enumerate(entries):
        if _COMMAND.match(line := lines[each.line - 1]):
            with suppress(LabError):
                each = next(iter(read_script(line, each.line)), each)
            entries[index] = each.reject(why)
    return entries


def _file(format: Format, lines: list[str], entries: list[Directive]) -> TuningFile:
    def is_spoilt(line: str) -> bool:
        line = re.split(r"\s[#;]", line, maxsplit=1)[0]
        if format == "tuned":  # Python takes a no-break space off the ends of a key or a value
            line = "=".join(part.strip() for part in line.split("=", 1))
        return plain_spaces(line) != line

    checked = [
        each.reject(_INVISIBLE)
        if each.path and any(map(is_spoilt, lines[each.line - 1 : each.last_line]))
        else each
        for each in entries
    ]
    return TuningFile("", format, lines, checked)
