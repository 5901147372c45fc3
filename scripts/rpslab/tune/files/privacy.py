"""What may be repeated of a user's file. Any line may hold a password, so little is."""

import hashlib
import re
from collections.abc import Sequence

from rpslab.tune.files.directives import KERNELS_OWN, Directive
from rpslab.tune.files.reading import TuningFile

HIDDEN = "<hidden>"
_NOT_A_NUMBER = re.compile(r".*(key|secret|name)")
_NUMBERS = re.compile(r"-?(0x)?\d{1,19}( \d{1,19}){0,3}")
_WORDS = re.compile(
    r"bbr|cubic|reno|dctcp|htcp|fq|fq_codel|cake|pfifo_fast|noqueue|always|madvise|never"
    r"|on|off|true|false|yes|no|\d{1,6} ?[kKMG]i?B?"
)


def shown_key(entry: Directive) -> str:
    """For the terminal, where a mistyped key is worth seeing. It is not fit to store."""
    return entry.key if entry.path and KERNELS_OWN.match(entry.key) else HIDDEN


def safe_value(key: str, value: str) -> str:
    """Of a key that the kernel is known to have."""
    plain = _NUMBERS.fullmatch(value) or _WORDS.fullmatch(value)
    return value if plain and not _NOT_A_NUMBER.fullmatch(key) else HIDDEN


def without_value(message: str, key: str, value: str) -> str:
    """For an error that may quote a value which was refused."""
    return message.replace(value, safe_value(key, value)) if value else message


def settings_digest(files: Sequence[TuningFile], salt: str) -> str:
    """Comments and spacing do not count. It is slow and short, to be little use to a guesser."""
    settings = [(e.key, e.bound, e.value, e.excluded) for file in files for e in file.entries]
    text = repr(settings).encode()
    return hashlib.scrypt(text, salt=salt.encode(), n=2**14, r=8, p=1, dklen=3).hex()
