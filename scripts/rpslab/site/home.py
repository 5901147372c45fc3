"""The home page's answers: which tunings mattered, and Intel against Graviton."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from rpslab import charts, views
from rpslab.analysis.advice import unmeasured_risks
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.chapters.catalog import Entry
from rpslab.charts.columns import counted, roughly
from rpslab.views import Cell, View, finding, folded, join, machines, note, paragraph, strong
from rpslab.views.advice import advice_list
from rpslab.views.cells import Value
from rpslab.views.headline import baseline, harms, never_set
from rpslab.views.processors import summary

PROCESSORS_CHAPTER = "intel-vs-graviton"
SEARCH_CHAPTER = "tune"

PageUrl = Callable[[Entry], str]


def _rounds(entries: Sequence[Entry]) -> dict[str, Entry]:
    return {entry.name: entry for entry in entries if entry.round and entry.round.knobs}


def _effects(rounds: dict[str, Entry], lab: Tables) -> pd.DataFrame:
    return lab.effects[lab.effects.chapter.isin(rounds) & (lab.effects.role == "round")]


def _for_each_server(ours: pd.DataFrame, draw: Callable[[pd.DataFrame], View]) -> View:
    """Servers other than the first are folded."""
    servers = sorted(ours.groupby("server"), key=lambda each: each[0] != OUR_SERVER)
    (_, first), *others = servers or [("", ours)]
    return draw(first) + join(folded(f"The same for {name}", draw(rows)) for name, rows in others)


def tunings(entries: Sequence[Entry], lab: Tables, url: PageUrl) -> View:
    """The answer, and every machine in one plot."""
    if not (rounds := _rounds(entries)):
        return paragraph("This lab has no tuning chapters.")
    every = _effects(rounds, lab)
    if (ours := lab.real(every)).empty:
        state = "Smoke run only." if len(every) else "Not measured yet."
        said = finding(strong(state), " Until a real run is stored, go by the published gains.")
        return said + _plot(ours, rounds, url)
    return _for_each_server(
        ours, lambda rows: _answer(rows, rounds, lab) + _plot(rows, rounds, url)
    )


def advice(entries: Sequence[Entry], lab: Tables) -> View:
    """Each tuning's price, the set that the lab recommends, and where that was measured."""
    rounds = _rounds(entries)
    return _for_each_server(
        lab.real(_effects(rounds, lab)),
        lambda rows: _table(rows, rounds, lab) + _chosen(rows, lab) + _where(rows, lab),
    )


def _ranked(judged: pd.DataFrame) -> list[str]:
    """The largest gain first, but what only one machine has measured comes after the rest."""
    each = judged.groupby("chapter").agg(gain=("ratio", "mean"), machines=("machine", "nunique"))
    each = each.assign(repeated=each.machines > 1)
    return [*each.sort_values(["repeated", "gain"], ascending=False).index]


def _answer(rows: pd.DataFrame, rounds: dict[str, Entry], lab: Tables) -> View:
    server, judged = rows.server.iloc[0], machines.judged(rows)
    each = {name: judged[judged.chapter == name] for name in _ranked(judged)}
    faster = [name for name, found in each.items() if machines.outcome(found) == "faster"]
    count = f"{len(faster) or 'None'} of {counted(len(each), 'tuning')}"
    said: list[Value] = [strong(f"{count} clearly sped up {machines.server_words(server)}.")]
    # A gain over a starting point of its own is not one that the reader can have.
    for round in [r for name in faster if (r := rounds[name].round) and not baseline(r)][:1]:
        gain = roughly(each[round.name].ratio - 1)
        said.append(f" {round.change or rounds[round.name].title} gained {gain}.")
        said += [piece for harm in harms(round.name, lab, server)[:1] for piece in harm.as_a_but]
    doubts = lab.comparisons[lab.comparisons.run.isin(judged.run)].query("role == 'a-a'").warning
    return finding(*said) + join(map(views.warning, filter(None, doubts.unique())))


def _chosen(rows: pd.DataFrame, lab: Tables) -> View:
    """What each machine's newest search among the rounds kept, and what that gained as a set."""
    tune = lab.chapter(SEARCH_CHAPTER)
    runs = [r.id for r in tune.opened if r.manifest.server in set(rows.server) and not is_smoke(r)]
    rounds = tune.candidates[tune.candidates.run.isin(runs) & (tune.candidates.source == "round")]
    newest = tune.searches[tune.searches.run.isin(rounds.run)].groupby("machine").tail(1)
    guarded = tune.guards[(tune.guards.name == "light-load") & (tune.guards.outcome != "lifted")]
    return join(
        paragraph(
            strong(f"The best combination on {search.machine}"),
            " (",
            Cell("see the run", link=f"../docs/runs/{search.run}.md"),
            ").",
            " This separate run also left out whatever slows a quiet server."
            * (search.run in set(guarded.run)),
        )
        + advice_list(str(search.summary))
        for search in newest.itertuples()
    )


def _where(rows: pd.DataFrame, lab: Tables) -> View:
    if rows.empty:
        return View()
    targets = set(lab.runs[lab.runs.run.isin(rows.run)].target)
    local = "Server and client shared one machine, with a virtual cable and no real network. "
    return paragraph(
        strong("How sure is this? "),
        local if "local" in targets else "",
        "" if "aws" in targets else "None of these runs is from EC2. ",
        f"{machines.certainty(lab, rows.server.iloc[0])} ",
        Cell("What has not been tested", link="../docs/limits.md"),
        ".",
    )


def _table(rows: pd.DataFrame, rounds: dict[str, Entry], lab: Tables) -> View:
    lines: list[list[Value]] = []
    for name in dict.fromkeys([*_ranked(machines.judged(rows)), *rounds]):
        entry, every = rounds[name], rows[rows.chapter == name]
        assert entry.round
        each = machines.judged(every)
        found = machines.outcome(each) if len(each) else next(iter(every.verdict), "skipped")
        costs = harms(name, lab, each.server.iloc[0]) if len(each) else []
        risks = [entry.round.risk, *unmeasured_risks(entry.round.knobs)]
        said = [*(f"{harm.words}." for harm in costs), *risks, baseline(entry.round)]
        if unchanged := never_set(name, lab, each):
            said.append(f"Our machines could not test changing {unchanged}.")
        words = "not measured" if found == "skipped" else machines.OUTCOMES.get(found, found)
        lines.append(
            [
                Cell(entry.round.change or entry.title, link=entry.path.name),
                Cell(machines.spread(each), 0) if len(each) else "",
                replace(views.verdict(found), text=words.replace("-", " ")),
                len(each) or None,
                " ".join(filter(None, map(str.strip, said))),
            ]
        )
    change = "Requests a second" if set(rows.objective) <= {"rate"} else "Speed"
    return views.table(["Tuning", change, "Result", "Machines", "Costs and cautions"], lines)


def _plot(ours: pd.DataFrame, rounds: dict[str, Entry], url: PageUrl) -> View:
    theirs = pd.concat(
        views.published_steps(e.round.published).assign(chapter=name)
        for name, e in rounds.items()
        if e.round
    )
    theirs = theirs[~theirs.shared.astype(bool)]  # its gain is not that of any one tuning
    ours = machines.judged(ours)
    ours = ours.assign(rank=ours.chapter.map(_ranked(ours).index), source=ours.machine)
    ours = machines.cited(ours)
    rows = pd.concat([ours.sort_values("rank", kind="stable"), theirs], ignore_index=True)
    entries = [rounds[name] for name in rows.chapter]
    rows = rows.assign(tuning=[entry.title for entry in entries])
    figures = ["ratio", "low", "high", "verdict", "confirmed", "runs"]
    rows = rows[["tuning", "source", *figures, "cited"]]
    figure = charts.forest(rows.assign(link=[*map(url, entries)]), "tuning", by="source")
    # One key for all our machines, which the hover labels name.
    for place, trace in enumerate(figure.select_traces({"legendrank": 1})):
        trace.update(name="This lab", showlegend=not place, legendgroup=1, marker_symbol="circle")
    figure.update_layout(xaxis={"side": "top", "title_text": ""}, legend_yref="container")
    figure.update_layout(legend={"y": 1, "yanchor": "top"})
    where = f"on {counted(ours.machine.nunique(), 'machine')}"
    measured = [views.Origin("measured", where, "../docs/runs.md#machines")] if len(ours) else []
    return views.chart(
        figure,
        rows.assign(link=[entry.path.name for entry in entries]),
        f"What each tuning changed, in {machines.figure_words(ours)}",
        [*measured, *(views.ARTICLES[name] for name in theirs.article)],
    ) + note(
        "Green marks are this lab's, one for each machine, with a line for the 95% interval. "
        "Hollow marks are the articles' gains, on other hardware and on top of their earlier "
        "tunings. Where an article made several changes in one step, that step is left out."
    )


def processors(entries: Sequence[Entry]) -> View:
    view = summary()
    for entry in entries:
        if entry.name == PROCESSORS_CHAPTER:
            text = "Explore each server and each tuning step"
            view += paragraph(Cell(text, link=entry.path.name), ".")
    return view


def clone(repository: str) -> View:
    """Only the build knows where the lab is kept."""
    if not repository:
        return View()
    return paragraph(
        "The code is at ",
        Cell(repository, link=repository),
        ". Send a chapter or a run there, as a pull request.",
    ) + views.code(f"git clone {repository} rpslab && cd rpslab")
