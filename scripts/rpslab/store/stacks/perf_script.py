"""The reader of `perf script` output."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rpslab.errors import LabError
from rpslab.store.stacks import KERNEL, UNKNOWN

_MOST_FRAMES = 100_000

# A sample's header. `perf script -F` can leave out fields, so it needs only a time or a pid.
_PROGRAM = r"(?P<program>\S.{0,63}?)"  # it may hold spaces
_PID = r"\s{1,20}(?P<pid>-?\d{1,9})(?:/-?\d{1,9})?"
_CPU = r"(?:\s{1,20}\[-?\d{1,5}\])?"
_TIME = r"(?:\s{1,20}[KUHGg])?\s{1,20}(?P<time>\d{1,12}\.\d{1,9}):"
_PERIOD = r"(?:\s{1,20}(?P<period>\d{1,20})(?=\s+\S+:|$))?"
_EVENT = r"\s{1,40}(?P<event>[A-Za-z]\S{0,200}):"
_TIMED = re.compile(rf"{_PROGRAM}(?:{_PID})?{_CPU}{_TIME}{_PERIOD}(?:{_EVENT})?(?:\s.*)?")
_UNTIMED = re.compile(rf"{_PROGRAM}{_PID}{_CPU}(?:{_PERIOD}{_EVENT}(?:\s.*)?)?")

_ADDRESS = re.compile(r"([0-9a-f]{1,16})\s+")
_PATH_OF_MODULE = re.compile(r"(?:^| )\(([/\[])")
_NAME_OF_MODULE = re.compile(r" \(([^()]*(?:\(deleted\))?)\)$")
_OFFSET = re.compile(r"\+0x[0-9a-f]+$")
_KERNEL_MODULE = re.compile(
    r"\[(guest\.)?kernel\.|/vmlinu[xz][^/]*$|^vmlinux|\.ko(\.[a-z]+)?$"
    r"|^\[(?!unknown|vdso|vsyscall|vvar|vectors|sigpage|uprobes|heap|stack|anon)\w+\]$"
)
# What `-F +srcline` and `-F +srccode` print under a frame.
_SOURCE = re.compile(r"(?:.{1,4096}:[\d?]+|\S{0,4096}\[[0-9a-f]+\])(?: \([a-z \d]+\))?|\|\d+.*")


class PerfSample(NamedTuple):
    program: str
    pid: int | None
    time: float
    period: int  # the events that it stands for
    event: str
    frames: list[str]  # innermost first


class PerfScript:
    """Yields the samples, and counts whatever else it meets."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.headless = 0  # call chains under no header that could be read
        self.unread = 0  # lines
        self.first_unread = 0

    def __iter__(self) -> Iterator[PerfSample]:
        sample: PerfSample | None = None
        frames: list[str] | None = None
        blanks = spacing = 0  # a pasted file may have an empty line after every line
        for number, line in enumerate(self._lines, 1):
            if not (text := line.strip()):
                blanks += 1
                continue
            gap, blanks, indented = blanks, 0, line[0].isspace()
            frame = _frame(text, indented) if line[0] == "\t" else None
            if not frame and (text == "#" or text.startswith(("# ", "#\t", "```"))):
                continue
            if not frame and (header := _sample(text)):
                if sample:
                    yield sample
                sample, frames = header, header.frames
            elif frame := frame or _frame(text, indented):
                if frames == []:
                    spacing = gap
                elif frames is None or gap > spacing:
                    self.headless += 1
                    frames = []
                frames.append(frame)
                if len(frames) > _MOST_FRAMES:
                    raise LabError(f"the call chain at line {number} is endless. Record it again.")
            elif not (frames and gap <= spacing and _SOURCE.fullmatch(text)):
                self.unread += 1
                self.first_unread = self.first_unread or number
                if gap > spacing or not indented:  # perhaps a header: what follows is not ours
                    frames = None
        if sample:
            yield sample


def _sample(text: str) -> PerfSample | None:
    header = _TIMED.fullmatch(text) or _UNTIMED.fullmatch(text)
    if not header or "PERF_RECORD_" in text:
        return None
    return PerfSample(
        program=header["program"].strip().replace(";", ":"),
        pid=int(header["pid"]) if header["pid"] else None,
        time=float(header.groupdict().get("time", 0)),
        period=int(header["period"] or 1),
        event=header["event"] or "",
        frames=[],
    )


@lru_cache(maxsize=1 << 14)  # a profile repeats a few hundred frames
def _frame(text: str, indented: bool) -> str | None:
    """From `address function+offset (module)`. Both names may hold parentheses."""
    if not (address := _ADDRESS.match(text)):
        return None
    name, module = text[address.end() :], ""
    if name.endswith(")") and (
        found := _PATH_OF_MODULE.search(name) or _NAME_OF_MODULE.search(name)
    ):
        name, module = name[: found.start()], name[found.start(1) : -1]
    elif not indented:
        return None  # any sentence may start with a word like "add"
    high = len(address[1]) == 16 and address[1].startswith("ff") and module != "[vsyscall]"
    in_kernel = high or bool(_KERNEL_MODULE.search(module))
    return (_OFFSET.sub("", name).replace(";", ":") or UNKNOWN) + KERNEL * in_kernel
