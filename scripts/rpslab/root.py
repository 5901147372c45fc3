"""Where the lab's files are, whatever the current folder."""

import os
from pathlib import Path

from rpslab.errors import LabError


def _is_lab(folder: Path) -> bool:
    return (folder / "notebooks").is_dir() and (folder / "mkdocs.yml").is_file()


def lab_root() -> Path:
    """RPSLAB_ROOT, else the nearest lab upward, else the checkout that holds this package."""
    if named := os.environ.get("RPSLAB_ROOT"):
        if not _is_lab(Path(named)):
            raise LabError(
                f"RPSLAB_ROOT is {named}, which has no notebooks/ and mkdocs.yml. "
                "Point it at a lab, or unset it."
            )
        return Path(named).resolve()
    here = Path.cwd()
    for folder in (here, *here.parents, Path(__file__).resolve().parents[2]):
        if _is_lab(folder):
            return folder
    raise LabError("There is no lab here. Change to one, or make one with `rpslab init DIR`.")


def data_folder(given: str | Path | None = None) -> Path:
    """The folder that holds runs/. A relative path counts from the lab's root."""
    return lab_root() / Path(given or "data").expanduser()


def is_bundled(path: str | Path) -> bool:
    """Whether it is part of an example or a rival, which are published anyway."""
    root = lab_root().resolve()
    place = (root / Path(path).expanduser()).resolve()
    return any(place.is_relative_to(root / "server" / each) for each in ("examples", "rivals"))
