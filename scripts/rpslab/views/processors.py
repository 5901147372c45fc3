"""Fei's figures for Intel and Graviton, as the home page and their chapter sum them up."""

import pandas as pd

from rpslab import charts
from rpslab.analysis.articles import FEI_STOCK_KERNEL, published
from rpslab.store.published import GRAVITON, INTEL
from rpslab.views.cells import Cell, strong
from rpslab.views.display import View, finding, note
from rpslab.views.figures import chart
from rpslab.views.origins import ARTICLES

TIE = 1.10  # two instances of one type can differ by this much
RATE, VALUE = "Requests a second", "Requests per dollar"


def _gaps() -> pd.DataFrame:
    """Graviton's figure over Intel's for each server, after the last round on the stock kernel."""
    tuned = published().query(f"article == 'fei' and round == {FEI_STOCK_KERNEL}")
    figures = {RATE: tuned.rate, VALUE: tuned.rate / tuned.usd_per_hour}
    rows = pd.concat(tuned.assign(measure=name, figure=each) for name, each in figures.items())
    both = rows.pivot_table("figure", ["server", "measure"], "processor")
    gaps = (both[GRAVITON] / both[INTEL]).rename("ratio").reset_index()
    gaps["caveat"] = gaps.server.map(tuned.groupby("server").note.max())
    best = gaps.groupby("server").ratio.transform("max")
    return gaps.loc[best.sort_values(ascending=False, kind="stable").index]


def summary() -> View:
    gaps = _gaps()
    rate, value = (gaps[gaps.measure == measure].ratio for measure in (RATE, VALUE))
    figure = charts.bars(gaps, "ratio", "server", by="measure")
    figure.update_xaxes(title_text=f"{GRAVITON}'s lead over {INTEL}")
    title = f"How far {GRAVITON} is ahead of {INTEL}, with both tuned"
    return (
        finding(
            strong(
                f"{GRAVITON} served clearly more requests per dollar than {INTEL} for "
                f"{(value > TIE).sum()} of {len(value)} web servers"
            ),
            f", in Fei Lianghong's published tests. In speed alone, it was ahead for "
            f"{(rate > TIE).sum()} and behind for {(rate < 1 / TIE).sum()}. A gap under "
            f"{TIE - 1:.0%} counts as a tie.",
        )
        + chart(figure, gaps, title, [ARTICLES["fei"]])
        + note(
            "The result per dollar holds only for the two instance types that he tested. Newer "
            "Graviton types have ",
            Cell("other prices", link="../data/published/prices.csv"),
            ".",
        )
    )
