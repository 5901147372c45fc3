"""The reports of wrk, wrk2 and twrk, found in any text that holds them.

A report is read as a series of known phrases, so line breaks, indentation and whatever surrounds
them do not matter. Only those phrases are kept, so nothing else in a pasted log gets published.
"""

import html
import itertools
import re
from dataclasses import dataclass
from typing import TextIO

from rpslab.errors import LabError

MOST_REPORTS = 1000
_LONGEST_REPORT = 64_000  # characters; wrk2 with two spectra prints about 15,000
_LONGEST_EXCERPT = 32_000_000
_MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6, "m": 60e6, "h": 3600e6}

_COUNT = r"(?<![\d.,])(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})"
_DECIMAL = r"\d{1,12}(?:\.\d{1,6})?"
_TIME = rf"({_DECIMAL})(us|ms|s|m|h)"
_STATISTICS = r"(?:~(?:-?nan|\d{1,12}\.\d\d[a-zA-Z]{0,2})){4,5}%"
# `~` is the room between two words, which may have been lost or may have become a line break.
_PHRASES = {
    name: (indent, re.compile(pattern.replace("~", r"\s{0,80}")))
    for name, indent, pattern in [
        ("running", 0, rf"Running~{_TIME}~test~@"),
        ("threads", 2, rf"({_COUNT})~threads~and~({_COUNT})~connections"),
        ("calibration", 2, r"Thread~calibration"),
        ("columns", 2, r"Thread~Stats~Avg~Stdev~Max~(Min)?~\+/-~Stdev"),
        ("latency", 4, rf"Latency{_STATISTICS}"),
        ("per_thread", 4, rf"Req/Sec{_STATISTICS}"),
        ("distribution", 2, r"Latency~Distribution(~\(HdrHistogram[ A-Za-z-]{0,30}\)?)?"),
        ("percentile", 4, rf"(?<![\d.])(\d{{2,3}}(?:\.\d{{1,3}})?)%~{_TIME}"),
        ("requests", 2, rf"({_COUNT})~requests~in~{_TIME}(?:,~{_DECIMAL}[KMGTP]?B~read)?"),
        (
            "socket_errors",
            2,
            rf"Socket~errors:~[A-Za-z]{{4,20}}~{_COUNT}(?:,~[A-Za-z]{{4,20}}~{_COUNT}){{0,5}}",
        ),
        ("non_2xx", 2, rf"Non-2xx~or~3xx~responses:~({_COUNT})"),
        ("rate", 0, rf"Requests/sec~:~({_COUNT}\.\d\d)"),
        ("transfer", 0, rf"Transfer/sec~:~{_DECIMAL}[KMGTP]?B"),
    ]
}
_ERROR_LINES = ("socket_errors", "non_2xx")
_GAP = r"(?:[\s*`]|&nbsp;){0,80}"
_ANCHOR = re.compile(rf"threads{_GAP}and")
_TOTALS = re.compile(rf"requests{_GAP}in{_GAP}[\d.]{{1,20}}\w{{1,2}},{_GAP}[\d.]{{1,20}}[KMGTP]?B")
# The Greek letter, the micro sign, and what is left of the sign in a file that is not UTF-8.
_MICRO = re.compile(r"(?<=\d)[\u03bc\u00b5\ufffd]s")
_DECORATION = re.compile(r"[*`|\\\u200b\ufeff]|</?[a-z]{1,6} ?/?>")


@dataclass(frozen=True)
class WrkReport:
    """One complete run. A percentile is None if it was not printed, or had no samples."""

    tool: str
    requests_per_sec: float
    requests: int
    seconds: float
    threads: int
    connections: int
    p50_us: float | None
    p90_us: float | None
    p99_us: float | None
    socket_errors: int
    non_2xx: int
    ranked: bool
    warnings: tuple[str, ...]
    text: str

    @property
    def load(self) -> str:
        """Latencies under the two kinds of load must never be compared."""
        return "fixed-rate" if self.tool == "wrk2" else "closed-loop"


def find(text: str) -> tuple[list[WrkReport], list[str]]:
    """The complete reports, and what is wrong with each of the others."""
    anchors = [m.start() for m in itertools.islice(_ANCHOR.finditer(text), MOST_REPORTS + 1)]
    if len(anchors) > MOST_REPORTS:
        raise LabError(f"it holds over {MOST_REPORTS} runs. Split it, and import the parts.")
    reports, problems = [], []
    headless = sum(1 for _ in _TOTALS.finditer(text))
    for order, anchor in enumerate(anchors):
        earliest = max(anchors[order - 1] if order else 0, anchor - 4000)
        end = min([*anchors[order + 1 : order + 2], anchor + _LONGEST_REPORT])
        heading = text.rfind("Running", earliest, anchor)
        start = heading if heading >= 0 else max(earliest, anchor - 30)
        headless -= bool(_TOTALS.search(text, anchor, end))
        plain = _DECORATION.sub(" ", html.unescape(text[start:end]))
        try:
            reports.append(_read(_MICRO.sub("us", plain)))
        except LabError as error:
            problems.append(f"run {order + 1} {error}")
    if headless and anchors:
        runs = "1 more run has" if headless == 1 else f"{headless} more runs have"
        problems.append(f"{runs} no line like `2 threads and 10 connections`")
    return reports, problems


def excerpt(file: TextIO) -> str:
    """The stretches of a long file that are near a report, so that the rest takes no memory."""
    kept: list[str] = []
    before, wanted = "", False
    while block := file.read(_LONGEST_REPORT):
        joined = before[-500:] + block
        near = bool(_ANCHOR.search(joined) or _TOTALS.search(joined))
        if near and not wanted:
            kept.append(before)
        if near or (wanted and (_ANCHOR.search(before) or _TOTALS.search(before))):
            kept.append(block)
        before, wanted = block, bool(kept) and kept[-1] is block
        if len(kept) * _LONGEST_REPORT > _LONGEST_EXCERPT:
            raise LabError(
                "its runs are spread over too much text. Split it, and import the parts."
            )
    return "".join(kept)


def _phrases(text: str) -> list[tuple[str, re.Match[str]]]:
    """A report's phrases in order, up to its rate, and the transfer and errors that follow."""
    found = [(name, m) for name, (_, pattern) in _PHRASES.items() for m in pattern.finditer(text)]
    found.sort(key=lambda pair: pair[1].start())
    names = [name for name, _ in found]
    if "threads" not in names:
        raise LabError("has no line like `2 threads and 10 connections`")
    start = names.index("threads")
    if "requests" not in names[start:]:
        raise LabError("is cut short: it has no line like `1000 requests in 10.00s`")
    totals = names.index("requests", start)
    if names[start:totals].count("columns") > 1:
        raise LabError("is cut short: the totals that follow are another run's")
    rate = totals + 1
    while rate < len(names) and names[rate] in _ERROR_LINES:
        rate += 1
    if names[rate : rate + 1] != ["rate"]:
        raise LabError("is cut short: it has no line like `Requests/sec: 100.00`")
    first = start - (names[start - 1 : start] == ["running"])
    end = rate + 1
    while end < len(names) and names[end] in {"transfer", *_ERROR_LINES} - {*names[totals:end]}:
        end += 1
    return found[first:end]


def _count(text: str) -> int:
    return int(text.replace(",", ""))


def _microseconds(value: str, unit: str) -> float:
    return round(float(value) * _MICROSECONDS[unit], 2)


def _read(text: str) -> WrkReport:
    phrases = _phrases(text)
    first = dict(reversed(phrases))
    percentiles = {  # of wrk2's two distributions, the first is the corrected one
        float(m[1]): _microseconds(m[2], m[3]) or None
        for name, m in reversed(phrases)
        if name == "percentile"
    }
    requests = _count(first["requests"][1])
    seconds = _microseconds(*first["requests"].group(2, 3)) / 1e6
    rate = float(first["rate"][1].replace(",", ""))
    errors = first.get("socket_errors")
    socket_errors = sum(map(_count, re.findall(_COUNT, errors[0]))) if errors else 0
    non_2xx = _count(first["non_2xx"][1]) if "non_2xx" in first else 0

    faults = _faults(first.get("running"), requests, seconds, rate, non_2xx)
    cautions = []
    if 0 < non_2xx * 2 < requests:
        cautions.append(f"{non_2xx / requests:.1%} of the replies had an error status")
    if socket_errors:
        cautions.append(f"{socket_errors:,} socket errors or timeouts, which latency leaves out")
    if requests and "latency" in first and re.match(r"Latency\s*0\.00us", first["latency"][0]):
        cautions.append("no reply came within the timeout, so latency is unknown")
    if "distribution" in first and not percentiles:
        cautions.append("its latency percentiles could not be read")
    return WrkReport(
        tool=_tool(first),
        requests_per_sec=rate,
        requests=requests,
        seconds=seconds,
        threads=_count(first["threads"][1]),
        connections=_count(first["threads"][2]),
        p50_us=percentiles.get(50),
        p90_us=percentiles.get(90),
        p99_us=percentiles.get(99),
        socket_errors=socket_errors,
        non_2xx=non_2xx,
        ranked=not faults,
        warnings=(*faults, *cautions),
        text="".join(_line(name, match) for name, match in phrases),
    )


def _faults(
    heading: re.Match[str] | None, requests: int, seconds: float, rate: float, non_2xx: int
) -> list[str]:
    """Why a run's rate means nothing."""
    faults = []
    if not requests:
        faults.append("the server sent no replies")
    elif non_2xx * 2 >= requests:
        faults.append(f"{non_2xx / requests:.0%} of the replies had an error status")
    if heading:
        asked = _microseconds(heading[1], heading[2]) / 1e6
        # The heading is rounded to a whole unit: 90 seconds is printed as 2m.
        if abs(seconds - asked) > _MICROSECONDS[heading[2]] / 2e6 + 0.1 * asked:
            faults.append(f"it was to last {asked:g} s, but reports {seconds:g} s")
    if abs(rate * seconds - requests) > 0.05 * requests + 0.01 * seconds:
        faults.append("its rate does not agree with its requests and duration")
    return faults


def _tool(first: dict[str, re.Match[str]]) -> str:
    if "calibration" in first or ("distribution" in first and first["distribution"][1]):
        return "wrk2"
    # A run that ends before wrk2 calibrates has no mean rate by thread. wrk prints 0.00 there.
    if "per_thread" in first and re.match(r"Req/Sec\s*-?nan", first["per_thread"][0]):
        return "wrk2"
    return "twrk" if "columns" in first and first["columns"][1] else "wrk"


def _line(name: str, match: re.Match[str]) -> str:
    address = " [address]" if name == "running" else ""
    return f"{' ' * _PHRASES[name][0]}{' '.join(match[0].split())}{address}\n"
