"""The queries behind a chapter's page: one run's tables, and the same chapter in other runs."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rpslab.analysis.tables import Tables, load
from rpslab.analysis.verdicts import LIMITED_SHARE_ALLOWED
from rpslab.chapters.catalog import read_catalog
from rpslab.chapters.round import Round
from rpslab.errors import LabError
from rpslab.store.runs import Run
from rpslab.views import flame, machines
from rpslab.views.origins import measured, raw_link


class ChapterData:
    """With no run, every table is empty.

    `tables` are those of `rpslab.load()` for this chapter of the run, and `whole_run` for all.
    """

    def __init__(self, run: Run | None, round: Round) -> None:
        self.run, self.round = run, round
        self.whole_run = load(run.folder.parents[1], run.id) if run else Tables(Path(), [])
        self.tables = self.whole_run.chapter(round.name)
        self.origin = measured(run) if run else None
        self.origins = [self.origin] if self.origin else []

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """With a `link` to each one's raw files. An invalid comparison has no figures."""
        rows = machines.without_invalid_figures(self.tables.comparisons)
        return rows.assign(link=[self.link(name) for name in rows.experiment])

    @cached_property
    def every_run(self) -> Tables:
        """All the runs in the same data folder."""
        return load(self.whole_run.data) if self.run else self.whole_run

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The chapter's comparisons with this server on each machine, with repeats pooled."""
        return self._of_server(self._every_machine.effects)

    @property
    def repeats(self) -> pd.DataFrame:
        return self._of_server(self._every_machine.repeats)

    @cached_property
    def _every_machine(self) -> Tables:
        found = self.every_run.chapter(self.round.name)
        return self.tables if self.run and self.run.id in found.left_out else found

    def _of_server(self, rows: pd.DataFrame) -> pd.DataFrame:
        ours = rows.server == (self.run and self.run.manifest.server)
        return self._every_machine.real(rows[ours])

    @property
    def judged(self) -> pd.DataFrame:
        """The comparisons whose ratio may be quoted."""
        return machines.judged(self.comparisons)

    @property
    def host(self) -> "pd.Series[Any]":
        """The server's row of `hosts`. What a run did not record is NaN."""
        return self.tables.hosts.reindex([0]).iloc[0]

    def trials(self, comparison: str = "") -> pd.DataFrame:
        """The replicated trials of a comparison or sweep, without any arm that had an invalid one.
        `caveat` marks an arm whose load generator was the limit."""
        rows = self.of(self.tables.trials, comparison).query("stage == 'replicate'")
        rows = rows[rows.groupby("arm").valid.transform("all").astype(bool)]
        limited = rows.groupby("arm").client_limited.transform("mean") > LIMITED_SHARE_ALLOWED
        return rows.assign(
            caveat=["the load generator was the limit" if each else "" for each in limited]
        )

    def by_arm(self, *figures: str, comparison: str = "") -> pd.DataFrame:
        """The means of these columns of `trials`, in rows `a` and `b`."""
        rows = self.trials(comparison).astype(dict.fromkeys(figures, float))
        return rows.groupby("arm")[list(figures)].mean().reindex(["a", "b"])

    def setups(self, comparison: str = "") -> pd.DataFrame:
        """A row for each set-up: both arms' rates, their ratio, and their CPU time per request."""
        means = self.trials(comparison).groupby(["setup", "arm"])[["rate", "cpu_us"]].mean()
        wanted = pd.MultiIndex.from_product([["rate", "cpu_us"], ["a", "b"]])
        wide = pd.DataFrame(means.unstack()).reindex(columns=wanted)
        wide.columns = pd.Index([f"{arm}_{figure}" for figure, arm in wanted])
        wide.insert(0, "ratio", wide.b_rate / wide.a_rate)
        return wide.reset_index()

    def under(self, *functions: str, comparison: str = "") -> pd.DataFrame:
        """The `share` of samples with any of these functions on the stack, and their
        `ns_per_request`, in rows `a` and `b`. With no profile they are NaN."""
        stacks = self.stacks(comparison)
        hit = [bool(flame.functions(stack) & {*functions}) for stack in stacks["stack"]]
        inside = stacks[["samples", "ns_per_request"]].astype(float).mul(hit, axis="index")
        sums = inside.groupby(stacks.arm).sum()
        sums["share"] = sums.samples / stacks.groupby("arm").samples.sum().astype(float)
        return sums[["share", "ns_per_request"]].reindex(["a", "b"])

    @cached_property
    def main(self) -> Any:
        """The comparison that the chapter is about, if there is one."""
        about = self.comparisons.query("role in ['round', 'ladder', 'a-a']")
        return next(about.itertuples()) if len(about) == 1 else None

    def chosen(self, name: str) -> str:
        stored = [*self.tables.arms.comparison.unique()]
        parts = (self.round.variants, self.round.controls, self.round.sweeps)
        known = dict.fromkeys(
            [self.round.name, *(each for part in parts for each in part), *stored]
        )
        if name and name not in known:
            raise LabError(f"No comparison is called {name!r}. Use {', '.join(known)}.")
        main = [self.main.comparison] if self.main else self.tables.stacks.comparison
        return name or str(next(iter([*main, *stored]), ""))

    @cached_property
    def _changes(self) -> dict[str, str]:
        parts = self.round.variants | self.round.controls
        words = {self.round.name: self.round.change} | {n: v.change for n, v in parts.items()}
        if self.round.climb:
            words["all"] = "All the tunings"
            for entry in read_catalog():
                words[f"step-{entry.name}"] = entry.title
                words[f"without-{entry.name}"] = f"All but: {entry.title}"
        return words

    def in_words(self, comparison: str) -> str:
        """What a comparison changes, if the chapter says; else its name."""
        stem = comparison.partition("-under-")[0]
        return self._changes.get(comparison) or self._changes.get(stem) or stem

    def of(self, table: pd.DataFrame, comparison: str) -> pd.DataFrame:
        return table[table.comparison == self.chosen(comparison)]

    @cached_property
    def _all_stacks(self) -> pd.DataFrame:
        return flame.tidied(self.tables.stacks)

    def stacks(self, comparison: str) -> pd.DataFrame:
        return self.of(self._all_stacks, comparison)

    def link(self, experiment: str) -> str:
        if self.run is None:
            return ""
        return raw_link(self.run, self.run.folder / self.round.name / experiment)
