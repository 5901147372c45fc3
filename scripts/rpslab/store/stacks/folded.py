"""Folded stacks: on each line, the frames from the root joined by `;`, then a count."""

import re
from collections.abc import Iterator
from decimal import Decimal

from rpslab.store.stacks import Stacks

_COUNT = re.compile(r"\d{1,18}(\.\d{0,20})?", re.ASCII)


def split_folded(line: str) -> tuple[str, int | Decimal] | None:
    """The stack, which may be empty, and the count. None if the line does not end in a count."""
    *stack, last = line.rsplit(None, 1) or [""]
    if not (count := _COUNT.fullmatch(last)):
        return None
    return "".join(stack).strip(), Decimal(last) if count[1] else int(last)


def folded_lines(stacks: Stacks) -> Iterator[str]:
    return (f"{stack} {stacks[stack]}\n" for stack in sorted(stacks))
