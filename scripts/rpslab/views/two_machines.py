"""Any two machines side by side, in figures that do not depend on how fast their clients were."""

from itertools import combinations

import pandas as pd
import plotly.graph_objects as go

from rpslab import charts
from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.chapters.catalog import read_catalog
from rpslab.charts import palette
from rpslab.views import machines
from rpslab.views.display import View, note
from rpslab.views.figures import explorer
from rpslab.views.origins import Origin

_MEASURED = Origin("measured", "the two machines chosen", "../docs/runs.md#machines")


def _pairs(lab: Tables) -> list[tuple[str, str]]:
    """An x86 machine with an Arm one comes first, and then the newest."""
    hosts = lab.real(lab.hosts).query("host == 'server'").sort_values("run", ascending=False)
    kinds = dict(zip(hosts.machine, hosts.architecture, strict=True))
    return sorted(combinations(kinds, 2), key=lambda pair: kinds[pair[0]] == kinds[pair[1]])


def _paired(rows: pd.DataFrame, what: str, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """The rows again for each pair, of whatever both of its machines have measured."""
    tables = [rows[:0].assign(machines="")]
    for pair in pairs:
        both = rows[rows.machine.isin(pair)]
        shared = both[both.groupby(what).machine.transform("nunique") == 2]
        tables.append(shared.assign(machines=" and ".join(pair)))
    return pd.concat(tables, ignore_index=True)


def _gains(lab: Tables) -> pd.DataFrame:
    titles = {entry.name: entry.title for entry in read_catalog()}
    effects = machines.judged(lab.real(lab.effects))
    rows = effects[(effects.role == "round") & (effects.server == OUR_SERVER)]
    rows = rows.assign(tuning=[titles.get(name, name) for name in rows.chapter])
    rows = machines.cited(rows.sort_values("ratio", ascending=False))
    return rows[["tuning", "machine", "ratio", "low", "high", "verdict", "cited"]]


def _costs(lab: Tables, trials: pd.DataFrame) -> pd.DataFrame:
    cpus = lab.hosts.query("host == 'server'").set_index("run").used_cpus
    trials = trials.assign(server=trials.server + ", " + trials.state, cpus=trials.run.map(cpus))
    newest = trials[trials.run == trials.groupby(["server", "machine"]).run.transform("max")]
    return newest.groupby(["server", "machine"], as_index=False).agg(
        host_cpu_us=("host_cpu_us", "median"),
        server_cpus=("cpus", "first"),
        connections=("connections", "first"),
    )


def _cost_bars(rows: pd.DataFrame) -> go.Figure:
    figure = charts.bars(rows, "host_cpu_us", "server", by="machine")
    # Not in their makers' colours, since both may have one maker.
    for bar, hue in zip(figure.data, palette.SERIES, strict=False):
        bar.update(marker_color=hue)
    return figure


def side_by_side(lab: Tables, trials: pd.DataFrame) -> View:
    """`trials` are those of one server at a time, each with the `state` of its tuning."""
    pairs = _pairs(lab)
    view = View()
    if len(gains := _paired(_gains(lab), "tuning", pairs)):
        view += explorer(
            lambda rows: charts.forest(rows, "tuning", by="machine"),
            gains,
            {"machines": None},
            "What each tuning gained on two machines",
            [_MEASURED],
        )
    if len(trials) and len(costs := _paired(_costs(lab, trials), "server", pairs)):
        kinds = costs.groupby(["machines", "server"])[["server_cpus", "connections"]]
        unlike = kinds.transform("nunique").max(axis="columns") > 1
        view += explorer(
            _cost_bars,
            costs.assign(caveat=unlike.map({True: "The CPUs or connections differ", False: ""})),
            {"machines": None},
            "CPU time for a request on two machines (less is better)",
            [_MEASURED],
        )
    return view if view.parts else note("No two machines have measured the same thing yet.")
