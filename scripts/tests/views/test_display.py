import csv
import io
import json
from urllib.parse import unquote

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

from rpslab import charts, views
from rpslab.charts import columns, palette
from rpslab.charts.style import figure
from rpslab.views.display import PLOTLY_MIME

MARKUP = '</script><script>x()</script><a href="y">'


def soup(view):
    return BeautifulSoup(view.html, "html.parser")


def csv_rows(view):
    link = soup(view).select_one("a[download]")["href"]
    return list(csv.reader(io.StringIO(unquote(link.partition(",")[2]))))


def a_chart(name="one"):
    bars = figure("rate").add_bar(x=[name], y=[1])
    return views.chart(bars, pd.DataFrame({"name": [name]}), name, [views.Origin("imported", name)])


@pytest.mark.parametrize(
    "show", [views.paragraph, views.finding, views.code, lambda text: views.table([text], [[text]])]
)
def test_text_stays_text(show):
    page = soup(show(MARKUP))
    assert MARKUP in page.text
    assert not page.select("script, a")


def test_text_cannot_end_a_charts_data():
    [script] = soup(a_chart(MARKUP)).select("script")
    assert json.loads(script.string)["figures"][""]["data"][0]["x"] == [MARKUP]


def test_csv_has_plain_numbers_and_no_formulas():
    rows = pd.DataFrame({"label": ["=1+1", "a,b"], "ratio": [0.95, None], "cpu_us": [1234.5, 2]})
    assert csv_rows(views.numbers(rows, "t", [views.Origin("imported", "here")])) == [
        ["Label", "Change, %", "CPU per request, µs", "Origin"],
        ["'=1+1", "-5.0", "1234.5", "imported: here"],
        ["a,b", "", "2.0", "imported: here"],
    ]


@pytest.mark.parametrize(
    ("ratio", "text"), [(1.221, "+22.1%"), (0.95, "−5.0%"), (0.99999, "0.0%"), (5.36, "+436%")]
)
def test_percent(ratio, text):
    assert views.percent(ratio) == text


def test_every_ratio_in_a_csv_is_a_percentage():
    rows = pd.DataFrame({"cpu_ratio": [1.1], "cpu_low": [1.05], "cpu_high": [1.2]})
    assert csv_rows(views.numbers(rows, "t"))[1] == ["10.0", "5.0", "20.0"]
    assert columns.title("screen ratio") == "screen"


def test_a_latency_table_has_a_row_for_each_curve():
    points = {"latency_us": [100, 2000, 30_000], "percentile": [99.5, 99.95, 100]}
    table = charts.percentiles(pd.DataFrame(points).assign(design="pool"), "design")
    assert str(views.numbers(table)).splitlines() == [
        "Design | p50, ms | p90, ms | p99, ms | p99.9, ms | p99.99, ms",
        "pool | 0.10 | 0.10 | 0.10 | 2 | 30",
    ]


def test_no_other_machine_gets_intels_or_gravitons_colour():
    rows = pd.DataFrame({"rate": 1, "server": "one", "machine": [f"AMD {n}" for n in range(9)]})
    used = {bar.marker.color for bar in charts.bars(rows, "rate", "server", "machine").data}
    assert not used & {palette.INTEL, palette.GRAVITON}


def test_jupyterlab_gets_a_native_figure_between_the_caption_and_the_table():
    InteractiveShell.instance()
    try:
        with capture_output() as captured:
            a_chart()._ipython_display_()
    finally:
        InteractiveShell.clear_instance()
    assert [PLOTLY_MIME in each.data for each in captured.outputs] == [False, True, False]
