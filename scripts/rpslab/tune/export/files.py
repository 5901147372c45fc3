"""An export's files, and writing them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from rpslab.analysis.advice import Advice
from rpslab.errors import LabError
from rpslab.tune.export.formats import sysctl_file, tuned_profile, tuned_script
from rpslab.tune.export.script import EARLY_UNIT, UNIT, shell_script

SCRIPT = "rpslab-tune.sh"
FORMATS: dict[str, Callable[[Advice], str]] = {
    "90-rpslab.conf": sysctl_file,
    "rpslab/tuned.conf": tuned_profile,
    "rpslab/script.sh": tuned_script,
    SCRIPT: shell_script,
    "rpslab-tune.service": lambda _: UNIT,
    "rpslab-tune-early.service": lambda _: EARLY_UNIT,
}


def export_files(advice: Advice) -> dict[str, str]:
    return {name: text_of(advice) for name, text_of in FORMATS.items()}


def write_files(folder: Path, files: Mapping[str, str], force: bool) -> str:
    """Returns a sentence that says what was written."""
    paths = {folder / name: text.encode() for name, text in files.items()}
    for path, content in paths.items():
        if not force and path.exists() and path.read_bytes() != content:
            raise LabError(f"{path} exists and differs. Choose another --out, or add --force.")
    for path, content in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if path.relative_to(folder).as_posix() in (SCRIPT, "rpslab/script.sh"):
            path.chmod(0o755)
    return f"Wrote {', '.join(map(str, paths))}. On a host, `{SCRIPT} check` lists what differs."
