"""`rpslab.load()`: the one reader of a data folder. docs/python.md describes its tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import pandas as pd

from rpslab.analysis import articles, columns, rows
from rpslab.analysis.actions import label
from rpslab.analysis.advice import reviewed
from rpslab.analysis.columns import Row, columns_of
from rpslab.analysis.pooling import Effect, effects, is_smoke, standing
from rpslab.analysis.verdicts import Result, confirmed, judge_run
from rpslab.errors import LabError
from rpslab.root import data_folder
from rpslab.store import published
from rpslab.store.importing.imports import stored
from rpslab.store.price_list import price_list
from rpslab.store.records import Decision, Document, StoredCandidate, StoredEffect, StoredGuard
from rpslab.store.runs import Run, StoredExperiment, open_run, run_folders

OUR_SERVER = "jsond"
T = TypeVar("T")
_held: dict[tuple[Path, str], tuple[Run, list[Result]]] = {}


def _frame(found: Iterable[Row], names: list[str]) -> pd.DataFrame:
    """Any column of figures is numeric, even when all of them are missing."""
    frame = pd.DataFrame(list(found), columns=names)
    return frame.astype({name: float for name in frame if len(frame) and frame[name].isna().all()})


@dataclass(frozen=True)
class Tables:
    """Nothing is read until it is asked for, and then only once."""

    data: Path
    ids: Sequence[str]  # oldest first
    only: str = ""  # the chapter
    _read: dict[str, tuple[Run, list[Result]] | str] = field(default_factory=dict, repr=False)
    _parts: dict[tuple[str, str], "Tables"] = field(default_factory=dict, repr=False, compare=False)

    def chapter(self, name: str) -> "Tables":
        holding = [each for each in self.ids if (self.data / "runs" / each / name).is_dir()]
        return replace(self, ids=holding, only=name)

    def of_run(self, run: Run) -> "Tables":
        return self._parts.setdefault((self.only, run.id), replace(self, ids=[run.id]))

    def alone(self, run_id: str) -> "Tables":
        """Unlike `of_run`, what it reads goes when it does."""
        return Tables(self.data, [run_id], self.only, dict(self._read))

    def _outcome(self, run_id: str) -> tuple[Run, list[Result]] | str:
        if run_id not in self._read:
            try:
                run, _ = self._read[run_id] = _judged(self.data, run_id)
                if any(host.emulated for host in run.hosts.values()):
                    raise LabError("It ran in an emulator, so its timings mean nothing.")
            except LabError as error:
                self._read[run_id] = str(error).replace(f"{self.data / 'runs' / run_id}/", "")
        return self._read[run_id]

    @property
    def opened(self) -> list[Run]:
        return [each[0] for each in map(self._outcome, self.ids) if not isinstance(each, str)]

    @property
    def left_out(self) -> dict[str, str]:
        return {each: why for each in self.ids if isinstance(why := self._outcome(each), str)}

    def results(self, run: Run) -> list[Result]:
        """Of the whole run, since Holm's correction spans its chapters."""
        outcome = self._outcome(run.id)
        return [] if isinstance(outcome, str) else outcome[1]

    def rows(self, run: Run) -> list[Row]:
        """The run's part of `comparisons`, as plain values."""
        return list(rows.comparisons(run, self.results(run), self.only))

    def showing(self, chapter: str) -> list[Run]:
        """The run that best speaks for the chapter on each machine and server; jsond's are first,
        and then the newest. A smoke or unfinished run stands in only when there is no other."""

        def rank(run: Run) -> tuple[bool, bool, bool, str]:
            return standing(run, [each for each in self.results(run) if each.chapter == chapter])

        holding = sorted(self.chapter(chapter).opened, key=rank, reverse=True)
        best: dict[tuple[str, str], Run] = {}
        for run in [run for run in holding if not is_smoke(run)] or holding:
            best.setdefault((run.identity.id, run.manifest.server), run)
        return sorted(best.values(), key=lambda run: run.manifest.server != OUR_SERVER)

    def decision(self, run: Run, chapter: str = "*") -> Decision | None:
        """What the run's search recommends, in today's words."""
        return reviewed(run, chapter, self.results(run))

    def real(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table without the rows of smoke runs, which claim nothing."""
        return table[~table.run.isin([run.id for run in self.opened if is_smoke(run)])]

    @cached_property
    def _effects(self) -> list[list[Effect]]:
        every = (result for run in self.opened for result in self.results(run))
        return effects(result for result in every if self.only in ("", result.chapter))

    def _of_runs(self, read: Callable[[Run], Iterable[T]], kind: type[T]) -> pd.DataFrame:
        keyed = [(run, vars(rows.run_key(run))) for run in self.opened]
        found = (key | vars(row) for run, key in keyed for row in read(run))
        return _frame(found, columns_of(columns.RunKey, kind))

    def _of_experiments(
        self, read: Callable[[StoredExperiment], Iterable[T]], kind: type[T]
    ) -> pd.DataFrame:
        found: list[Row] = []
        for run in self.opened:
            for each in run.experiments(self.only):
                plan = each.plan
                own = columns.ExperimentKey(plan.chapter, plan.name, plan.role, plan.subject)
                key = vars(rows.run_key(run)) | vars(own)
                found += (key | vars(row) for row in read(each))
        return _frame(found, columns_of(columns.RunKey, columns.ExperimentKey, kind))

    def _of_decisions(
        self, read: Callable[[Decision], Iterable[Document]], kind: type[Document], *more: str
    ) -> pd.DataFrame:
        found = (
            dict(each, chapter=chapter) | vars(rows.run_key(run))
            for run in self.opened
            for chapter in ([self.only] if self.only else run.chapters)
            if (decision := self.decision(run, chapter))
            for each in read(decision)
        )
        flat = [
            name
            for name in kind.model_fields
            if name not in ("candidates", "guards", "knobs", "effects")
        ]
        return _frame(found, [*columns_of(columns.RunKey), "chapter", *flat, *more])

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self._of_runs(rows.runs, columns.RunRow)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        found = (row for run in self.opened for row in self.rows(run))
        return _frame(found, columns_of(columns.ComparisonRow))

    @cached_property
    def effects(self) -> pd.DataFrame:
        stand = {id(result) for run in self.opened for result in confirmed(self.results(run))}
        found = (row for machines in self._effects for row in rows.effects(machines, stand))
        names = columns_of(columns.PooledKey, columns.EffectRow)
        return _frame(found, names).astype({"agree": "boolean"})

    @cached_property
    def repeats(self) -> pd.DataFrame:
        every = (effect for machines in self._effects for effect in machines)
        found = (row for effect in every for row in rows.repeats(effect))
        return _frame(found, columns_of(columns.PooledKey, columns.RepeatRow))

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self._of_experiments(rows.trials, columns.TrialRow).astype({"setup": "Int64"})

    @cached_property
    def arms(self) -> pd.DataFrame:
        return self._of_experiments(rows.arms, columns.ArmRow)

    @cached_property
    def left_out_knobs(self) -> pd.DataFrame:
        return self._of_experiments(rows.left_out_knobs, columns.LeftOutRow)

    @cached_property
    def settings(self) -> pd.DataFrame:
        return self._of_experiments(rows.settings, columns.SettingRow)

    @cached_property
    def latencies(self) -> pd.DataFrame:
        return self._of_experiments(rows.latencies, columns.LatencyRow)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        return self._of_experiments(rows.stacks, columns.StackRow)

    @cached_property
    def frames(self) -> pd.DataFrame:
        return self._of_experiments(rows.frames, columns.FrameRow)

    @cached_property
    def calibrations(self) -> pd.DataFrame:
        return self._of_experiments(rows.calibrations, columns.CalibrationRow)

    @cached_property
    def searches(self) -> pd.DataFrame:
        return self._of_decisions(lambda each: [each], Decision)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        def labelled(decision: Decision) -> list[StoredCandidate]:
            return [each.model_copy(update={"label": label(each)}) for each in decision.candidates]

        return self._of_decisions(labelled, StoredCandidate, "label")

    @cached_property
    def line_effects(self) -> pd.DataFrame:
        def keyed(decision: Decision) -> Iterator[StoredEffect]:
            for each in decision.candidates:
                own = {"key": each.key, "value": each.value}
                yield from (effect.model_copy(update=own) for effect in each.effects)

        return self._of_decisions(keyed, StoredEffect, "key", "value")

    @cached_property
    def guards(self) -> pd.DataFrame:
        return self._of_decisions(lambda each: each.guards, StoredGuard)

    @cached_property
    def hosts(self) -> pd.DataFrame:
        return self._of_runs(rows.hosts, columns.HostRow)

    @cached_property
    def imports(self) -> pd.DataFrame:
        found = map(vars, rows.imports(stored(self.data)[0]))
        return _frame(found, columns_of(columns.ImportRow)).rename(columns={"id": "import"})

    published = cached_property(lambda self: articles.published())
    prices = cached_property(lambda self: pd.DataFrame(price_list()))
    brpc = cached_property(lambda self: published.table("brpc-long-tail"))
    atbus = cached_property(lambda self: published.table("atbus-messages"))


def load(data: str | Path | None = None, run: str | Sequence[str] | None = None) -> Tables:
    """The runs in `data` (by default the lab's), or those named. A named run must be sound."""
    folder = Path(data).expanduser().absolute() if data else data_folder()
    if not (folder.is_dir() or (folder := data_folder(data)).is_dir()):  # as from notebooks/
        raise LabError(f"There is no data folder {folder}. Give the one that holds runs/.")
    if run is None:
        return Tables(folder, [path.name for path in run_folders(folder)])
    found = [_judged(folder, name) for name in ([run] if isinstance(run, str) else run)]
    return Tables(folder, [each.id for each, _ in found], "", {each[0].id: each for each in found})


@contextmanager
def held(lab: Tables) -> Iterator[None]:
    """Meanwhile `load` takes these runs as they are, here and in any fork, without reading them."""
    _held.update({(lab.data, run.id): (run, lab.results(run)) for run in lab.opened})
    try:
        yield
    finally:
        _held.clear()


def _judged(data: Path, run_id: str) -> tuple[Run, list[Result]]:
    if (data, run_id) in _held:
        return _held[data, run_id]
    run = open_run(data, run_id)
    return run, judge_run(run)
