"""Fei's figures for Intel and Graviton, as the home page and their chapter sum them up."""

import json
from html import escape

import pandas as pd

from rpslab import charts
from rpslab.analysis.articles import FEI_STOCK_KERNEL, published
from rpslab.store.published import GRAVITON, INTEL
from rpslab.views.cells import Cell, strong
from rpslab.views.display import View, finding, markup, note
from rpslab.views.figures import chart
from rpslab.views.origins import ARTICLES

TIE = 1.10  # two instances of one type can differ by this much
RATE, VALUE = "Requests a second", "Requests per dollar"


def _tuned() -> pd.DataFrame:
    """The last round on the stock kernel."""
    return published().query(f"article == 'fei' and round == {FEI_STOCK_KERNEL}")


def _gaps() -> pd.DataFrame:
    """Graviton's figure over Intel's, for each server."""
    tuned = _tuned()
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
        + _prices_note(float(rate.median()))
    )


def _prices() -> pd.DataFrame:
    return (
        _tuned().groupby("processor")[["instance", "usd_per_hour"]].first().loc[[INTEL, GRAVITON]]
    )


def _prices_note(typical_speed: float) -> View:
    intel, graviton = _prices().to_dict("records")
    return note(
        f"The lead comes from the price: a {graviton['instance']} costs "
        f"${graviton['usd_per_hour']:.3f} an hour, and a {intel['instance']} "
        f"${intel['usd_per_hour']:.3f}. For a typical server, Intel would be ahead if the Graviton "
        f"cost over ${typical_speed * intel['usd_per_hour']:.3f}. Both types are some years "
        "old, and ",
        Cell("newer generations", link="30-intel-vs-graviton.ipynb#newer-generations"),
        " have other speeds and prices.",
    )


def own_prices() -> View:
    """prices.js shows the box, so that it is absent where it could do nothing."""
    speeds = json.dumps([*_gaps().query("measure == @RATE").ratio.round(4)])
    inputs = "".join(
        f'<label>{escape(each["instance"])}, $ an hour<input type="number" min="0" step="any" '
        f'value="{each["usd_per_hour"]}"></label>'
        for each in _prices().to_dict("records")
    )
    return markup(
        f'<div class="rl-prices" data-speeds="{speeds}" data-tie="{TIE}" hidden>'
        f'<div class="rl-controls">{inputs}</div><output></output></div>'
    )
