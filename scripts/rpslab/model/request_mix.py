"""A file of requests: one `WEIGHT METHOD PATH` on each line."""

import re
from pathlib import Path

from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.user_text import plain_spaces, read_user_text

MOST_REQUESTS = 100
_LINE = re.compile(r"(\d{1,9}(?:\.\d+)?)%?\s+([A-Za-z]+)\s+(/[!-~]*)(?:\s+#.*)?", re.ASCII)


def read_mix(name: str) -> list[tuple[float, str, str]]:
    try:
        return _parse(plain_spaces(read_user_text(lab_root() / Path(name).expanduser(), 1_000_000)))
    except LabError as error:
        raise LabError(f"Cannot read the mix {name}: {error}") from None


def _parse(text: str) -> list[tuple[float, str, str]]:
    mix = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not (parts := _LINE.fullmatch(line)):
            raise LabError(f"line {number} is not WEIGHT METHOD PATH. Write it as `70 GET /items`.")
        if parts[2].upper() == "HEAD":
            raise LabError(f"line {number} is a HEAD, whose reply wrk cannot read. Use GET.")
        if weight := float(parts[1]):
            mix.append((weight, parts[2].upper(), parts[3]))
    if not 1 <= len(mix) <= MOST_REQUESTS:
        raise LabError(f"it has {len(mix)} requests with a weight. Give 1 to {MOST_REQUESTS}.")
    return mix
