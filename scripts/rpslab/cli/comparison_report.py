"""What `compare` says: the verdict, the settings in force, and where the time moved."""

from collections.abc import Iterator

import click

from rpslab.analysis.gate import gate
from rpslab.analysis.tables import Tables
from rpslab.cli.output import both_values, print_paragraph, print_table, print_verdicts
from rpslab.cli.report import Report, inert
from rpslab.cli.run_report import row_mark, run_facts
from rpslab.model.objective import objective_named
from rpslab.store.stacks import OTHER

FUNCTIONS_SHOWN = 8
_PACING = ("bbr_main", "tcp_pace_kick")
NOTABLE_SHARE = 0.01


class ComparisonReport:
    def __init__(self, lab: Tables, fail_below: float | None) -> None:
        (self.run,) = lab.opened
        (self.row,), (self.result,) = lab.rows(self.run), lab.results(self.run)
        self.frames, self.trials = lab.frames, lab.trials
        self.gate = None if fail_below is None else gate(self.result, fail_below)

    def _moved(self) -> list[list[str]]:
        named = self.frames[
            ~self.frames.function.isin([OTHER, self.result.a.server, self.result.b.server])
        ]
        if named.arm.nunique() < 2:
            return []
        own = named.pivot_table("own_ns_per_request", "function", "arm", "sum", fill_value=0)
        most = own.loc[(own.b - own.a).abs().nlargest(FUNCTIONS_SHOWN).index]
        return [
            [f"{a:,.0f}", f"{b:,.0f}", f"{b - a:+,.0f}", name] for name, a, b in most.itertuples()
        ]

    def _facts(self) -> Iterator[str]:
        row, result = self.row, self.result
        if result.judged:
            yield f"Judged by {both_values(row)}"
        for side, arm in (("a", result.a), ("b", result.b)):
            if rate := row[f"{side}_rate"]:
                alone = f"{rate:,.0f} requests a second, p99 {row[f'{side}_p99_us']} us"
                yield f"{side.upper()} ({arm.server}) alone: {alone}"
        spent = self.trials.groupby("arm")[["cpu_us", "service_cpu_us"]].mean()
        for column, whose in zip(spent, ("The server's", "The services'"), strict=True):
            if spent[column].notna().all():
                a, b = spent[column]
                yield f"{whose} CPU time per request: {a:.1f} us in A, {b:.1f} us in B"
        if why := result.plan.why_interleaved:
            yield f"The two servers ran one whole trial at a time, since {why}."
        first = {trial.arm: trial.in_force for trial, _ in result.experiment.setups[0].measured}
        a, b = first["a"], first["b"]
        said = (
            f"{k} {a.get(k)}" + f" in A and {b.get(k)} in B" * (a.get(k) != b.get(k)) for k in a | b
        )
        yield f"In force: {', '.join(said)}. --stock and --knob change these."
        yield from self._pacing(a.get("congestion control", ""))
        if self.frames.empty and (notes := [*filter(None, self.trials.profile_note)]):
            yield f"There is no profile: {notes[0]}"

    def _pacing(self, congestion: str) -> Iterator[str]:
        """A cause that hides behind many small functions."""
        own = self.frames[self.frames.function.isin(_PACING)]
        cost = own.groupby("arm").ns_per_request.sum()
        a, b = (cost.get(arm, 0) for arm in "ab")
        if max(a, b) > 2 * min(a, b) and own.groupby("arm").share.sum().max() > NOTABLE_SHARE:
            yield (
                f"The congestion control treats the two differently: {congestion} and its pacing "
                f"timer took {a:,.0f} ns per request in A, and {b:,.0f} ns in B. To compare "
                "without it, add --knob congestion=cubic."
            )

    def show(self) -> None:
        print_verdicts([self.row], values=False)
        click.echo()
        for fact in self._facts():
            print_paragraph(fact)
        if moved := self._moved():
            click.echo("\nThe functions that moved most, in ns of their own per request:\n")
            print_table(["A", "B", "change", "function"], moved)
        if self.gate:
            click.echo()
            print_paragraph(f"Gate: {self.gate.outcome}. {self.gate.reason}")

    def page(self) -> Report:
        row, a, b = self.row, self.result.a, self.result.b
        figure = self.result.estimate if self.result.judged else row["reason"]
        gated = f"Gate: {self.gate.outcome}. {self.gate.reason}" if self.gate else ""
        answer = f"B against A: {row['verdict'].replace('-', ' ')}, {figure}."
        return Report(
            f"{b.server} (B) against {a.server} (A)",
            [answer, gated, row["warning"], *self._facts()],
            [row_mark(f"B against A, by {objective_named(row['objective']).words}", row)],
            "The functions that moved most, in ns of their own per request",
            [["Function", "A", "B", "Change"], *([name, *ns] for *ns, name in self._moved())],
            [
                ("A", a.command),
                ("B", b.command),
                ("Method", f"{row['setups']} {row['method']} repeats"),
                *run_facts(self.run),
            ],
        )

    def markdown(self) -> str:
        row, gated = self.row, self.gate
        figure = self.result.estimate if self.result.judged else row["reason"]
        decided = inert(gated.reason if gated else "")
        lines = [
            f"### rpslab: {gated.outcome if gated else row['verdict']}",
            "",
            f"B against A: **{row['verdict']}**, {inert(figure)}. {decided}",
            "",
            *(f"- {inert(fact)}" for fact in filter(None, [row["warning"], *self._facts()])),
            f"- {row['setups']} {row['method']} repeats on {inert(row['machine'])}, {row['run']}",
        ]
        if moved := self._moved():
            lines += ["", "| A, ns | B, ns | Change | Function |", "|--:|--:|--:|---|"]
            lines += [f"| {' | '.join(map(inert, each))} |" for each in moved]
        return "\n".join(lines) + "\n\n"
