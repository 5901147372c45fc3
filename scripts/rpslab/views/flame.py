"""Flame graphs on a page, and the costs of functions, from a table of stacks."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rpslab import charts
from rpslab.charts.icicles import ROW_HEIGHT, tree_of
from rpslab.store.stacks import KERNEL, OTHER, UNKNOWN
from rpslab.views.display import Part, View, note
from rpslab.views.figures import caption, mount, plain
from rpslab.views.origins import Origin

ARM_NAMES = {"a": "Before", "b": "After"}
MANY_UNKNOWN = 0.05
_COMPILERS_SUFFIX = re.compile(r"(\.(isra|constprop|part|cold|lto_priv)(\.\d+)?)+")


def tidied(stacks: pd.DataFrame) -> pd.DataFrame:
    """A function goes by the name in its source, whatever copies the compiler made."""
    return stacks.assign(stack=[_COMPILERS_SUFFIX.sub("", each) for each in stacks["stack"]])


def functions(stack: str) -> set[str]:
    return set(stack.replace(KERNEL, "").split(";"))


def costs(stacks: pd.DataFrame, own: bool) -> pd.DataFrame:
    """Each function's nanoseconds per request in arms `a` and `b`: its own, or with its callees."""
    names = [[s.rpartition(";")[2]] if own else [*functions(s)] for s in stacks["stack"]]
    each = stacks.assign(function=pd.Series(names, stacks.index)).explode("function")
    table = each.pivot_table("ns_per_request", "function", "arm", "sum", fill_value=0)
    return table.drop(OTHER, errors="ignore")


def drift(stacks: pd.DataFrame) -> float:
    """B's cost over A's for the median function. Between two profiles taken in turn, a machine
    whose speed drifts moves every function alike, and would bury those that the round touched."""
    own = costs(stacks, own=True)
    common = own[(own >= 10 * _sample_ns(stacks)).all(axis="columns")]
    return float((common.b / common.a).median()) if len(common) >= 10 else 1.0


def _sample_ns(stacks: pd.DataFrame) -> "pd.Series[float]":
    sums = stacks.groupby("arm")[["ns_per_request", "samples"]].sum()
    return sums.ns_per_request / sums.samples


def changes(stacks: pd.DataFrame, shift: float) -> dict[str, list[float]]:
    """For each function, over all its callers: its cost before and after, and how far that moved
    beyond `shift`, from -1 (gone) to 1 (new). A move that may be noise is 0."""
    total, sample = costs(stacks, own=False), _sample_ns(stacks)
    expected = total.a * shift
    # Counts of samples are Poisson: within two standard deviations, a change is only noise.
    noise = 2 * np.sqrt(expected * shift * sample.a + total.b * sample.b)
    move = (total.b - expected) / np.maximum(expected, total.b)
    total["move"] = move.where(((total.b - expected).abs() > noise) & (move.abs() > 0.1), 0)
    return {name: row for name, *row in total.round(2).itertuples()}


def flame_graph(
    stacks: pd.DataFrame,
    title: str,
    origins: Iterable[Origin],
    frames: Sequence[str] = (),
    shift: float = 1,
) -> View:
    """One profile for each `arm`, with their difference if there are two. `frames` are offered
    as searches. The site has a tab for each; JupyterLab shows them one below the other."""
    arms = {ARM_NAMES.get(str(arm), "Profile"): rows for arm, rows in stacks.groupby("arm")}
    profiles = [
        {"name": name, "figure": plain(charts.flame(rows)), "tree": tree_of(rows).for_search()}
        for name, rows in arms.items()
    ]
    spec = {"profiles": profiles, "frames": list(frames), "rowHeight": ROW_HEIGHT}
    spec["changes"] = changes(stacks, shift) if len(arms) == 2 else None
    first, *others = map(_titled, profiles)
    view = caption(title, origins) + mount(title, spec, first, on_demand=True)
    view += View(tuple(Part("", figure=each) for each in others))
    return view + note(*(_quality(name, rows) for name, rows in arms.items()))


def _quality(name: str, stacks: pd.DataFrame) -> str:
    unknown, all_frames = (
        sum(n * stack.count(text) for stack, n in zip(stacks["stack"], stacks.samples, strict=True))
        for text in (UNKNOWN, ";")
    )
    share = unknown / max(all_frames, 1)
    causes = " (stripped binaries, code without frame pointers, or a JIT with no perf map)"
    said = f"{name}: {stacks.samples.sum():,} samples, with {share:.1%} of frames unknown"
    return f"{said}{causes}. " if share > MANY_UNKNOWN else f"{said}. "


def _titled(profile: dict[str, Any]) -> dict[str, Any]:
    layout = profile["figure"]["layout"]
    titled = {
        "title": {"text": profile["name"], "x": 0},
        "margin": layout["margin"] | {"t": 36},
        "height": layout["height"] + 36,
    }
    return {"data": profile["figure"]["data"], "layout": layout | titled}
