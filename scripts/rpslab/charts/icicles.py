"""Flame graphs, as plotly icicles. The root is at the top, where a reader arrives."""

import zlib

import pandas as pd
import plotly.graph_objects as go

from rpslab.charts.style import TEMPLATE, label
from rpslab.store.stacks import KERNEL
from rpslab.store.stacks.tree import Tree, function

ROW_HEIGHT = 16
# Narrower than about a pixel, a frame only slows the drawing. Search still counts it.
SMALLEST_SHARE = 0.0015

NEUTRAL = "#cdd3da"
_WARM = ("#f6b26b", "#f4a259", "#f7c07e", "#f19a5b", "#f8cb8c")
_BLUE = ("#8fc1ec", "#a3cdf0", "#7fb6e6")


def tree_of(stacks: pd.DataFrame) -> Tree:
    return Tree.of(stacks.groupby("stack").samples.sum().to_dict())  # type: ignore[arg-type]


def _colour(frame: str) -> str:
    shades = _WARM if frame.endswith(KERNEL) else _BLUE
    return NEUTRAL if frame.startswith("[") else shades[zlib.crc32(frame.encode()) % len(shades)]


def flame(stacks: pd.DataFrame) -> go.Figure:
    """From `stack` and `samples`. User frames are blue, and the kernel's warm."""
    tree = tree_of(stacks)
    samples = tree.samples
    kept = [node for node, width in enumerate(samples) if width > SMALLEST_SHARE * samples[0]]
    ids = {node: str(position) for position, node in enumerate(kept)}
    depths = {0: 1}
    for node in kept[1:]:
        depths[node] = depths[tree.parents[node]] + 1
    trace = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [ids[tree.parents[node]] if node else "" for node in kept],
        "labels": [label(function(tree.frames[node])) for node in kept],
        "values": [samples[node] for node in kept],
        "hovertemplate": "<b>%{label}</b><br>%{percentRoot:.1%} of samples<extra></extra>",
        "branchvalues": "total",
        "sort": False,
        "tiling": {"orientation": "v", "pad": 0},
        "pathbar": {"visible": False},
        "leaf": {"opacity": 1},
        "marker": {
            "colors": [_colour(tree.frames[node]) if node else NEUTRAL for node in kept],
            "line": {"width": 0.6, "color": "white"},
        },
        "textfont": {"size": 10, "color": "#1b1f24", "family": "monospace"},
        "textposition": "middle left",
    }
    layout = {
        "template": TEMPLATE,
        "height": ROW_HEIGHT * max(depths.values()),
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "uniformtext": {"minsize": 8, "mode": "hide"},
    }
    return go.Figure({"data": [trace], "layout": layout}, _validate=False)  # which takes seconds
