"""Generations of Intel and Graviton, by Spare Cores' figures. These never share a chart with
Fei's or the lab's, whose method differs."""

import pandas as pd

from rpslab import charts
from rpslab.analysis.tables import Tables
from rpslab.charts.columns import listed, roughly
from rpslab.errors import LabError
from rpslab.store.importing.spare_cores import InstanceResults, stored
from rpslab.views.cells import Cell, mono, strong
from rpslab.views.display import View, note, paragraph, warning
from rpslab.views.figures import explorer
from rpslab.views.origins import Origin
from rpslab.views.processors import RATE, TIE, VALUE

SPARE_CORES = Origin(
    "imported",
    "Spare Cores, CC BY-SA 4.0",
    "https://github.com/SpareCores/sc-inspector-data",
    "; medians of the trials at https://github.com/SpareCores/sc-inspector-data",
)
_COLUMNS = {RATE: "rate", VALUE: "million_requests_per_dollar"}
_NO_PRICE = "No price is known for this instance type"


def _medians(instances: list[InstanceResults], prices: pd.DataFrame) -> pd.DataFrame:
    """A row for each instance type and reply size, with Intel's generations first."""
    trials = pd.DataFrame(
        {"instance": each.name, "processor": each.processor, "measured": each.measured}
        | {"kb": int(trial.size[:-1]), "rate": trial.rps}
        for each in instances
        for trial in each.trials
    )
    rows = trials.groupby(["kb", "instance", "processor", "measured"]).rate.median().reset_index()
    price = rows.instance.map(prices.set_index("instance").usd_per_hour)
    return rows.assign(
        reply=rows.kb.astype(str) + " kB",
        is_graviton=rows.processor.str.startswith("Graviton"),
        usd_per_hour=price,
        million_requests_per_dollar=rows.rate * 3600 / price / 1e6,
    ).sort_values(["kb", "is_graviton", "instance"])


def _every_type(rows: pd.DataFrame) -> View:
    rows = rows.assign(
        instance=rows.instance + ", " + rows.processor,
        maker=rows.is_graviton.map({True: "Graviton", False: "Intel"}),
    )
    keys = ["instance", "maker", "reply", "measured", "usd_per_hour"]
    table = pd.concat(rows[[*keys, each]].assign(measure=name) for name, each in _COLUMNS.items())
    unpriced = (table.measure == VALUE) & table.usd_per_hour.isna()
    return explorer(
        lambda rows: charts.bars(rows, _COLUMNS[rows.measure.iloc[0]], "instance", by="maker"),
        table.assign(caveat=unpriced.map({True: _NO_PRICE, False: ""})).reset_index(drop=True),
        {"reply": None, "measure": RATE},
        "Each generation, serving a static file",
        [SPARE_CORES],
    )


def _leads(rows: pd.DataFrame) -> pd.DataFrame:
    """Each Graviton type's figures over each Intel type's. The newest pair is first."""
    pairs = rows[~rows.is_graviton].merge(rows[rows.is_graviton], on=["kb", "reply"])
    pairs = pairs.sort_values(["instance_x", "instance_y", "kb"], ascending=[False, False, True])
    both = pd.concat(
        pairs.assign(measure=name, ratio=pairs[f"{each}_y"] / pairs[f"{each}_x"])
        for name, each in _COLUMNS.items()
    )
    return both.assign(
        pair=both.instance_x + " and " + both.instance_y,
        caveat=both.ratio.isna().map({True: _NO_PRICE, False: ""}),
    ).reset_index(drop=True)


def _one_pair(leads: pd.DataFrame) -> View:
    return explorer(
        lambda rows: charts.bars(rows, "ratio", "reply", by="measure").update_xaxes(
            title_text="Graviton's lead over Intel"
        ),
        leads[["pair", "reply", "measure", "ratio", "caveat"]],
        {"pair": None},
        "One Intel type against one Graviton type, by the size of the reply",
        [SPARE_CORES],
    )


def _answer(leads: pd.DataFrame) -> View:
    """For the newest pair. The size of the reply can reverse it, so both ends are given."""
    newest = leads[leads.pair == leads.pair.iloc[0]].groupby("measure", sort=False)
    speed, value = newest.head(1).to_dict("records")
    large = newest.tail(1).iloc[0]

    def lead(ratio: float, what: str) -> str:
        if 1 / TIE < ratio < TIE:
            return f"about as many {what}"
        return f"{roughly([abs(ratio - 1)])} {'more' if ratio > 1 else 'fewer'} {what}"

    per_dollar = "" if value["caveat"] else f", and {lead(value['ratio'], 'per dollar')}"
    return paragraph(
        strong(
            f"Against a {speed['instance_x']} ({speed['processor_x']}), a {speed['instance_y']} "
            f"({speed['processor_y']}) served {lead(speed['ratio'], 'requests a second')}"
            f"{per_dollar}."
        ),
        f" That is with a reply of {speed['reply']}.",
        f" With one of {large.reply}, it served {lead(large.ratio, 'requests a second')}."
        * (large.reply != speed["reply"]),
    )


def compared(lab: Tables) -> View:
    try:
        instances = stored(lab.data)
    except LabError as error:
        return warning(str(error))
    if not instances:
        how = Cell("two commands", link="../docs/importing.md#spare-cores")
        return paragraph("This copy of the site lacks their figures. To add them, run ", how, ".")
    rows = _medians(instances, lab.prices)
    leads = _leads(rows)
    view = _answer(leads) + _one_pair(leads) if len(leads) else View()
    view += _every_type(rows)
    if unpriced := [*rows[rows.usd_per_hour.isna()].instance.unique()]:
        view += note(
            f"No price is known for {listed(unpriced)}. Add one to ",
            mono("data/published/prices.csv", "../data/published/prices.csv"),
            " for a figure per dollar.",
        )
    return view + note(
        "These figures are adapted from Spare Cores' data, and are under its licence, ",
        Cell("CC BY-SA 4.0", link="https://creativecommons.org/licenses/by-sa/4.0/"),
        ".",
    )
