"""The home page's answers: which tunings mattered, and Intel against Graviton."""

from collections.abc import Callable, Sequence

import pandas as pd

from rpslab import charts, views
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.chapters.catalog import Entry
from rpslab.charts.columns import counted
from rpslab.views import Cell, View, finding, folded, join, machines, note, paragraph, strong
from rpslab.views.cells import Value
from rpslab.views.headline import baseline, harms, never_set
from rpslab.views.processors import summary

PROCESSORS_CHAPTER = "intel-vs-graviton"
SEARCH_CHAPTER = "tune"
_OUTCOMES = {
    "faster-on-one": "Faster on the only machine that measured it",
    "faster-on-some": "Faster on some machines, and unresolved on the others",
    "slower": "Slower",
    "slower-on-some": "Slower on some",
    "depends-on-the-machine": "Not the same on every machine",
}

PageUrl = Callable[[Entry], str]


def tunings(entries: Sequence[Entry], lab: Tables, url: PageUrl) -> View:
    """Every machine in one plot. Servers other than the first are folded."""
    rounds = {entry.name: entry for entry in entries if entry.round and entry.round.knobs}
    if not rounds:
        return paragraph("This lab has no tuning chapters.")
    ours = lab.effects[lab.effects.chapter.isin(rounds) & (lab.effects.role == "round")]
    state = "Smoke run only." if len(ours) else "Not measured yet."
    ours = lab.real(ours)
    if ours.empty:
        said = finding(strong(state), " Until a real run is stored, go by the published gains.")
        return said + _table(ours, rounds, lab) + _plot(ours, rounds, url)
    first, *others = (
        (str(server), _answer(rows, rounds, lab) + _plot(rows, rounds, url))
        for server, rows in sorted(ours.groupby("server"), key=lambda each: each[0] != OUR_SERVER)
    )
    return first[1] + join(folded(f"The same for {server}", view) for server, view in others)


def _ranked(judged: pd.DataFrame) -> list[str]:
    """The largest gain first, but what only one machine has measured comes after the rest."""
    each = judged.groupby("chapter").agg(gain=("ratio", "mean"), machines=("machine", "nunique"))
    each = each.assign(repeated=each.machines > 1)
    return [*each.sort_values(["repeated", "gain"], ascending=False).index]


def _gain(entry: Entry, each: pd.DataFrame, lab: Tables) -> str:
    assert entry.round
    change = entry.round.change[:1].lower() + entry.round.change[1:] or entry.title
    said = machines.spread(each) + baseline(entry.round)
    if unchanged := never_set(entry.name, lab, each):
        said += f"; measured without changing {unchanged}"
    if machines.outcome(each) == "faster":
        for harm in harms(entry.name, lab, each.server.iloc[0]):
            said += f"; but {harm[0].lower()}{harm[1:-1]}"
    return f"{change} ({said})"


def _answer(rows: pd.DataFrame, rounds: dict[str, Entry], lab: Tables) -> View:
    server, judged = rows.server.iloc[0], machines.judged(rows)
    several = judged.machine.nunique() > 1
    named: dict[str, list[str]] = {}
    for name in _ranked(judged):
        each = judged[judged.chapter == name]
        found = machines.outcome(each)
        if found == "faster" and several and len(each) == 1:
            found = "faster-on-one"
        named.setdefault(found, []).append(_gain(rounds[name], each, lab))
    faster = named.get("faster", [])
    count = f"{len(faster) or 'None'} of {counted(judged.chapter.nunique(), 'tuning')}"
    everywhere = " on each of two or more machines" if several else ""
    view = finding(
        strong(f"{count} made {server} faster{everywhere}"),
        f": {'; '.join(faster)}." if faster else ".",
        *(f" {words}: {'; '.join(named[k])}." for k, words in _OUTCOMES.items() if k in named),
    )
    view += _chosen(lab, server)
    doubts = lab.comparisons[lab.comparisons.run.isin(judged.run)].query("role == 'a-a'").warning
    view += join(map(views.warning, filter(None, doubts.unique())))
    return view + _where(rows, lab) + _table(rows, rounds, lab)


def _chosen(lab: Tables, server: str) -> View:
    """What each machine's newest search among the rounds kept, and what that gained as a set."""
    tune = lab.chapter(SEARCH_CHAPTER)
    runs = [run.id for run in tune.opened if run.manifest.server == server and not is_smoke(run)]
    rounds = tune.candidates[tune.candidates.run.isin(runs) & (tune.candidates.source == "round")]
    newest = tune.searches[tune.searches.run.isin(rounds.run)].groupby("machine").tail(1)
    return join(
        finding(
            strong("Together"),
            f", on {search.machine}: {search.summary} ",
            Cell("The run", link=f"../docs/runs/{search.run}.md"),
            ".",
        )
        for search in newest.itertuples()
    )


def _where(rows: pd.DataFrame, lab: Tables) -> View:
    runs = {run.machine: run for run in lab.opened if run.id in set(rows.run)}
    described = (
        f"{name}, a {run.hosts['server'].cpus}-CPU "
        f"{'virtual machine' if run.hosts['server'].hypervisor else 'machine'}"
        for name, run in runs.items()
    )
    local = " On the local target, traffic crosses a virtual cable (veth) and no real network."
    return paragraph(
        f"Measured on {'; '.join(described)}.",
        local if any(run.manifest.target == "local" for run in runs.values()) else "",
        "" if "aws" in set(lab.runs.target) else " No stored run is from EC2.",
        f" {machines.certainty(lab, rows.server.iloc[0])} ",
        Cell("Limits", link="../docs/limits.md"),
        " has the rest.",
    )


def _table(rows: pd.DataFrame, rounds: dict[str, Entry], lab: Tables) -> View:
    lines: list[list[Value]] = []
    for name in dict.fromkeys([*_ranked(machines.judged(rows)), *rounds]):
        entry, every = rounds[name], rows[rows.chapter == name]
        assert entry.round
        each = machines.judged(every)
        found = machines.outcome(each) if len(each) else next(iter(every.verdict), "skipped")
        said = [f"{entry.round.change}{baseline(entry.round)}."] if entry.round.change else []
        if unchanged := never_set(name, lab, each):
            said.append(f"Measured without changing {unchanged}.")
        said += harms(name, lab, each.server.iloc[0]) if len(each) else []
        gain = Cell(machines.spread(each), 0) if len(each) else ""
        verdict = views.verdict("not-measured" if found == "skipped" else found)
        title = Cell(entry.title, link=entry.path.name)
        lines.append([title, gain, verdict, len(each) or None, " ".join(said)])
    change = "Change in rate" if set(rows.objective) <= {"rate"} else "Change in speed"
    return views.table(["Tuning", change, "Verdict", "Machines", "What it does"], lines)


def _plot(ours: pd.DataFrame, rounds: dict[str, Entry], url: PageUrl) -> View:
    theirs = pd.concat(
        views.published_steps(e.round.published).assign(chapter=name)
        for name, e in rounds.items()
        if e.round
    )
    theirs = theirs[~theirs.shared.astype(bool)]  # its gain is not that of any one tuning
    ours = machines.judged(ours)
    ours = ours.assign(rank=ours.chapter.map(_ranked(ours).index), source=ours.machine)
    rows = pd.concat([ours.sort_values("rank", kind="stable"), theirs], ignore_index=True)
    entries = [rounds[name] for name in rows.chapter]
    rows = rows.assign(tuning=[entry.title for entry in entries])
    rows = rows[["tuning", "source", "ratio", "low", "high", "verdict", "confirmed", "runs"]]
    return views.chart(
        charts.forest(rows.assign(link=[*map(url, entries)]), "tuning", by="source"),
        rows.assign(link=[entry.path.name for entry in entries]),
        f"Change in {machines.figure_words(ours)} on each machine, with its 95% interval",
        [*machines.origins(ours), *(views.ARTICLES[name] for name in theirs.article)],
    ) + note(
        "Filled marks are this lab's. Hollow marks are the articles', on other hardware and on top "
        "of their earlier rounds; a step of theirs that combined several tunings is left out. "
        "Among many comparisons, one in twenty looks real by chance, so "
        "an effect is confirmed only if it passes a stricter test (Holm's correction)."
    )


def processors(entries: Sequence[Entry]) -> View:
    view = summary()
    for entry in entries:
        if entry.name == PROCESSORS_CHAPTER:
            text = "Explore every round, and this lab's own runs"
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
