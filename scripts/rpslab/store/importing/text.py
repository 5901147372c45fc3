"""A file to import as plain text, whatever a terminal, an editor or a web page did to it."""

import gzip
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rpslab.errors import LabError
from rpslab.user_text import as_text, plain_spaces

LIMIT_MB = 200
_LONGEST_LINE = 1_000_000
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")


@contextmanager
def opened(name: str) -> Iterator[TextIO]:
    """The file, or standard input for `-`, as an unzipped copy that can be read many times."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as copy:
        try:
            if name == "-":
                _copy(io.BufferedReader(sys.stdin.buffer), copy)  # type: ignore[arg-type]
            else:
                _check_size(Path(name).stat().st_size)
                with Path(name).open("rb") as binary:
                    _copy(binary, copy)
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", "") or error
            raise LabError(f"it cannot be read: {cause}.") from error
        copy.seek(0)
        yield copy


def lines(file: TextIO) -> Iterator[str]:
    """From the start. A line too long to hold becomes one that no reader understands."""
    file.seek(0)
    while line := file.readline(_LONGEST_LINE):
        too_long = False
        while len(line) == _LONGEST_LINE and not line.endswith("\n"):
            line, too_long = file.readline(_LONGEST_LINE), True
        yield "…" if too_long else line


def _copy(binary: io.BufferedReader, copy: TextIO) -> None:
    unzipped = gzip.GzipFile(fileobj=binary) if binary.peek(2)[:2] == b"\x1f\x8b" else binary
    text, size = as_text(unzipped), 0
    while block := text.read(_LONGEST_LINE) + text.readline(_LONGEST_LINE):
        if not size:
            _check_start(block[:4096])
        _check_size(size := size + len(block))
        copy.write(_COLOUR_CODE.sub("", block if block.isascii() else plain_spaces(block)))


def _check_start(start: str) -> None:
    if start.startswith("PERFILE2"):
        raise LabError(
            "it is perf's binary data. Run `perf script > stacks.txt` on the machine that "
            "recorded it, and import that."
        )
    if "\0" in start:
        raise LabError("it is not text. Save the output as UTF-8, and import that.")


def _check_size(size: int) -> None:
    if size > LIMIT_MB * 1_000_000:
        raise LabError(
            f"it is over {LIMIT_MB} MB. Cut out the part that you want, and import that."
        )
