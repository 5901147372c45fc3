"""The first step: gather the candidates, and sort out what cannot or need not be tried."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.planning import Planner
from rpslab.model.options import Options
from rpslab.model.setting import Tuning, needs_of
from rpslab.root import lab_root
from rpslab.store.runs import Run
from rpslab.tune.candidate import Candidate
from rpslab.tune.files import TuningFile, read_tuning_files
from rpslab.tune.files.directives import MOST_CANDIDATES
from rpslab.tune.files.privacy import settings_digest
from rpslab.tune.knowing import apply_catalogue
from rpslab.tune.lines import line_candidates

FILES_DIGEST = "search/files/digest.txt"  # in the chapter's folder


def tuning_files(options: Options) -> list[TuningFile]:
    """Needs no host, so that a command can refuse bad input at once."""
    files = read_tuning_files([lab_root() / Path(name).expanduser() for name in options.tune_from])
    count = sum(len(f.entries) for f in files) + sum(len(v) - 1 for v in options.tries.values())
    if count > MOST_CANDIDATES:
        raise LabError(
            f"That is {count} candidates, and a search takes {MOST_CANDIDATES}. Split it."
        )
    return files


def check_same_settings(run: Run, files: Sequence[TuningFile]) -> None:
    """A search's verdicts hold only for the settings that it began with."""
    for stored in run.folder.glob(f"*/{FILES_DIGEST}"):
        if stored.read_text() != settings_digest(files, run.id):
            raise LabError(
                f"These are not the settings that {run.id} searched. Give each of its files as it "
                "was, in the same order, or start a new search. Only comments and spacing may "
                "differ."
            )


def read_candidates(planner: Planner, rounds: Sequence[Tuning]) -> list[Candidate]:
    options = planner.options
    lines = line_candidates(tuning_files(options), planner)
    apply_catalogue(lines, planner.bed.server.host if planner.bed else None)
    found = [*lines, *_tries(planner)]
    if options.tune_rounds or not found:
        found += _rounds(planner, rounds)
    seen: Counter[str] = Counter()
    for each in found:
        words = str(each) if each.source == "--try" else each.key.rpartition(".")[2]
        name = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")[:40]
        name = name if name and each.known else "line"
        seen[name] += 1
        each.name = name + f"--{seen[name]}" * (seen[name] > 1)
    return found


def _tries(planner: Planner) -> list[Candidate]:
    found = []
    for name, (_, *values) in planner.options.tries.items():
        today = next(each for each in reversed(planner.server.stock) if each.name == name)
        for value in values:
            setting = today.model_copy(update={"value": value})
            found.append(Candidate("--try", name, value, [setting]))
            if why := planner.out_of_reach(setting, planner.server):
                found[-1].settle("needs-host", why)
            elif why := planner.probe(setting, planner.server):
                found[-1].settle("rejected", why)
    return found


def _rounds(planner: Planner, rounds: Sequence[Tuning]) -> list[Candidate]:
    found: dict[str, Candidate] = {}
    for round in (each for each in rounds if (each.ladder or each.candidate) and each.knobs):
        each = found[round.name] = _round(planner, round)
        needed = (found.get(other.name) for other in needs_of(round, rounds))
        each.needs = [other for other in needed if other and other.status == "try"]
    return list(found.values())


def _round(planner: Planner, round: Tuning) -> Candidate:
    knobs = planner.here(round.knobs)
    barred = {k: why for k in knobs if (why := planner.obstacle(k, planner.server, [round]))}
    changes = [knob for knob in knobs if knob not in barred and not planner.in_stock(knob)]
    value = ", ".join(map(str, changes or knobs))
    each = Candidate("round", round.name, value, changes, risk=round.risk)
    why = "; ".join(dict.fromkeys(barred.values()))
    if any(knob_for(knob).scope == "boot" for knob in changes) and not planner.options.tune_rounds:
        each.settings = []
        return each.settle("needs-host", "it reboots the server in every repeat. --rounds tries it")
    if changes:
        each.add(f"Left out: {', '.join(knob.key for knob in barred)} ({why})." * bool(barred))
        return each
    if len(barred) < len(knobs):
        return each.settle("already-set", "the host has all of it that can be set here")
    machine_wide = any(knob_for(knob).scope in ("host", "boot") for knob in barred)
    return each.settle(
        "needs-host" if machine_wide or "consent" in why else "absent",
        why or "it is for another kind of host",
    )
