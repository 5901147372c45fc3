"""One run of a chapter: the object that `lab.measure` returns."""

from rpslab.views import chapter_charts
from rpslab.views import headline as prose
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
