"""A column's title and format, from its name: the same in a table, on an axis and on hover."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

_TITLES = {
    "ratio": "Change",
    "cpu_ratio": "Change in CPU time",
    "cpu_times": "CPU per request",
    "low": "95% interval, from",
    "high": "95% interval, to",
    "rate": "Requests a second",
    "setup": "Repeat",
    "setups": "Repeats",
    "arm": "Before or after",
    "round": "Step",
    "confirmed": "Beyond chance",
    "client_limited": "Limited by the client",
    "p50_us": "Median latency, µs",
    "p99_us": "p99 latency, µs",
    "cpu_us": "CPU per request, µs",
    "host_cpu_us": "All CPU per request, µs",
    "ns_per_request": "CPU per request, ns",
}
_UNITS = {"us": "µs", "ms": "ms", "ns": "ns", "mib": "MiB"}
_ARMS = {"a": "Before", "b": "After"}
# About a row, and no part of it: where its raw files are, and its origin for the CSV.
UNSHOWN = ["link", "cited"]


def percent(ratio: float) -> str:
    """A ratio as a signed change: 1.221 is +22.1%."""
    change = round((round(ratio, 4) - 1) * 100, 1)  # as from a table, which has four places
    digits = 0 if abs(change) >= 100 else 1
    return f"{change:+,.{digits}f}%".replace("-", "−") if change else "0.0%"


def roughly(shares: Iterable[float]) -> str:
    """A range of shares for a sentence, as in `10% to 14%` or `1.5%`."""
    low, *_, high = sorted([*shares] * 2)
    digits = 0 if low >= 0.05 else 1
    return " to ".join(dict.fromkeys(f"{share:,.{digits}%}" for share in (low, high)))


def rounded(value: float) -> str:
    """At least three figures, and no exponent."""
    digits = 0 if abs(value) >= 100 or value == int(value) else 1 if abs(value) >= 10 else 2
    return f"{value:z,.{digits + (0 < abs(value) < 0.1)}f}".replace("-", "−")


@dataclass(frozen=True)
class Scale:
    text: Callable[[float], str]
    plotted: Callable[[Any], Any] = lambda values: values
    suffix: str = ""


def scale(column: str) -> Scale:
    if column.endswith("ratio"):
        return Scale(percent, lambda ratios: (ratios - 1) * 100, "%")
    if column.endswith(("share", "busy")):
        return Scale(lambda share: f"{share:z.1%}".replace("-", "−"), lambda s: s * 100, "%")
    if column.endswith("times"):
        return Scale(lambda times: f"{rounded(times)}×", suffix="×")
    return Scale(rounded)


def scales(table: pd.DataFrame) -> dict[str, Scale]:
    """An interval's ends take the scale of the column before them."""
    found: dict[str, Scale] = {}
    for column in table.columns:
        follows = found and column.rpartition("_")[2] in ("low", "high")
        found[column] = [*found.values()][-1] if follows else scale(column)
    return found


def title(column: str) -> str:
    if column in _TITLES or " " in column:
        return _TITLES.get(column, re.sub(",? ratio$", "", column))
    first, *rest = words = column.split("_")
    if first in _ARMS:
        return f"{_ARMS[first]}: {title('_'.join(rest))}" if rest else _ARMS[first]
    unit = f", {_UNITS[words.pop()]}" if rest and words[-1] in _UNITS else ""
    name = " ".join(words).replace("cpu", "CPU").removesuffix(" ratio")
    return (name if re.match(r"p\d", name) else name[0].upper() + name[1:]) + unit


def text(value: Any, as_number: Scale) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    number: Any = value
    return as_number.text(number) if pd.api.types.is_number(value) else str(value)


def interval(row: Any, column: str = "ratio") -> str:
    """A row's figure with its `low` and `high`, as in `+13.9% (95% interval +12.6% to +15.3%)`."""
    figure, low, high = (
        text(getattr(row, name), scale(column)) for name in (column, "low", "high")
    )
    return f"{figure} (95% interval {low} to {high})" if low else f"{figure} (no interval)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    """As in `a, b and c`."""
    *most, last = [*items] or ["none"]
    return " and ".join(filter(None, [", ".join(most), last]))
