"""Imported runs and profiles on a page."""

from collections.abc import Sequence

import pandas as pd

from rpslab import charts
from rpslab.analysis.tables import Tables
from rpslab.store.importing.imported_profile import ImportedProfile
from rpslab.store.importing.imports import Import
from rpslab.views.display import View, join, note
from rpslab.views.figures import caption, plot
from rpslab.views.flame import flame_graph
from rpslab.views.origins import IMPORTED, Origin
from rpslab.views.tabular import numbers


def rates(lab: Tables) -> View:
    """A chart for each kind of load, and one table that also has the runs that cannot be ranked."""
    if lab.imports.empty:
        return View()
    rows = lab.imports.assign(link="../data/imported/" + lab.imports["import"] + "/output.wrk.txt")
    instance = rows.machine.str.lower().str.extract(r"\b([a-z][\w-]*\.\w+)", expand=False)
    price = instance.map(lab.prices.set_index("instance").usd_per_hour).where(rows.ranked)
    rows["million_requests_per_dollar"] = rows.rate * 3600 / price / 1e6
    labels = (rows.machine + " " + rows.server + " " + rows["round"]).str.strip().str[:40]
    named = rows.assign(name=labels + " (" + rows["import"].str[7:11] + ")")
    view = View()
    for load, alike in named[rows.ranked].groupby("load"):
        title = f"Imported {load} runs"
        figure = charts.bars(alike[["name", "rate", "tool", "warnings"]], "rate", "name")
        view += caption(title, [IMPORTED]) + plot(title, figure)
    return view + numbers(rows, "Imported runs", [IMPORTED])


def _profile(each: Import, profile: ImportedProfile) -> View:
    stacks = pd.DataFrame(profile.stacks.items(), columns=["stack", "samples"]).assign(arm="")
    origin = Origin("imported", each.id, f"../data/imported/{each.id}/{each.file_name}")
    weighted = f"Widths and counts are by the weights of its {profile.samples:,} samples. "
    warnings = (f"{text[0].upper()}{text[1:]}. " for text in profile.warnings)
    graph = flame_graph(stacks, f"Profile: {each.labels}", [origin])
    return graph + note(weighted if profile.is_weighted else "", *warnings)


def profiles(imports: Sequence[Import]) -> View:
    return join(
        _profile(each, each.content)
        for each in imports
        if isinstance(each.content, ImportedProfile)
    )
