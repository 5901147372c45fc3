"""Fei's figures for Intel and Graviton, as the home page sums them up."""

import pandas as pd
import plotly.graph_objects as go

from rpslab import charts
from rpslab.analysis.articles import FEI_STOCK_KERNEL, published
from rpslab.store.published import GRAVITON, INTEL
from rpslab.views.cells import strong
from rpslab.views.display import View, finding
from rpslab.views.figures import explorer
from rpslab.views.origins import ARTICLES


def _bars(rows: pd.DataFrame) -> go.Figure:
    (measure,) = rows.measure.unique()
    return charts.bars(rows.rename(columns={"figure": measure}), measure, "server", "processor")


def summary() -> View:
    """The last round on the stock kernel, by rate and by price."""
    tuned = published().query(f"article == 'fei' and round == {FEI_STOCK_KERNEL}")
    tuned = tuned.rename(columns={"note": "caveat"}).sort_values("rate", ascending=False)
    per_dollar = tuned.rate * 3600 / tuned.usd_per_hour / 1e6
    measures = {"Requests a second": tuned.rate, "Million requests per dollar": per_dollar}
    rows = pd.concat(tuned.assign(measure=m, figure=values) for m, values in measures.items())
    rows = rows[["server", "processor", "measure", "figure", "caveat"]]
    both = rows.pivot_table("figure", ["measure", "server"], "processor")
    rate, value = ((both[GRAVITON] / both[INTEL])[measure] for measure in measures)
    title = "Twelve servers, tuned, on the stock kernel"
    return finding(
        strong(f"{GRAVITON} served more requests per dollar for {(value > 1).sum()} of "),
        strong(f"{len(value)} servers"),
        f" in Fei's published figures, tuned on the stock kernel. Against {INTEL} it was over "
        f"10% faster for {(rate > 1.1).sum()} and over 10% slower for {(rate < 1 / 1.1).sum()}."
        " The rest are ties, since two instances of one type can differ by that much.",
    ) + explorer(_bars, rows, {"measure": None}, title, [ARTICLES["fei"]])
