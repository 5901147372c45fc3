"""One run of a chapter: the object that `lab.measure` returns."""

from rpslab.views import by_traffic as under_traffic
from rpslab.views import chapter_charts
from rpslab.views import headline as prose
from rpslab.views import settings as catalogue
from rpslab.views.chapter_data import ChapterData


class Findings(ChapterData):
    """The queries, and what a page shows. With no run, each view says that it is not measured."""

    headline = prose.headline
    status = prose.status
    chart = chapter_charts.results
    conditions = chapter_charts.conditions
    check = chapter_charts.check
    flame_graph = chapter_charts.flame_graph
    explain = chapter_charts.explain
    waterfall = chapter_charts.waterfall
    by_traffic = under_traffic.comparisons
    lines_by_traffic = under_traffic.lines
    diagnosis = under_traffic.diagnosis
    confirmation = under_traffic.confirmation
    settings = catalogue.index
