"""Keeping what follows from the lab's code and stored files, under a digest of them."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

KEPT_SECONDS = 7 * 24 * 3600


def digest(parts: Iterable[object]) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(repr(part).encode())
    return found.hexdigest()[:32]


def contents(folder: Path, pattern: str) -> str:
    return digest(path.read_bytes() for path in sorted(folder.rglob(pattern)) if path.is_file())


def listing(folder: Path) -> str:
    """Names, sizes and times: cheaper than reading thousands of files once more."""
    tree = (each for each in os.walk(folder, followlinks=True) if "__pycache__" not in each[0])
    paths = sorted(f"{top}/{name}" for top, _, names in tree for name in names)
    return digest((path, (s := os.lstat(path)).st_size, s.st_mtime_ns) for path in paths)


def own_code() -> list[str]:
    return [contents(Path(__file__).parent, pattern) for pattern in ("*.py", "*.toml")]


def recall(file: Path) -> bytes:
    """Raises OSError if it was not kept."""
    content = file.read_bytes()
    with suppress(OSError):
        file.touch()
    return content


def keep(file: Path, content: bytes) -> None:
    with suppress(OSError):  # a read-only lab still works, only slowly
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def forget_unused(folder: Path) -> None:
    for file in folder.glob("*.json"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - KEPT_SECONDS:
                file.unlink()
