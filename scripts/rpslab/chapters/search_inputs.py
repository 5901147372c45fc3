"""Searches whose files the chapter makes itself. The files are stored in the run."""

import shlex
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from pathlib import Path

import rpslab
from rpslab.chapters.round import Round, Variant
from rpslab.errors import LabError
from rpslab.measure.load.kinds import generator_name
from rpslab.measure.planning import Planner
from rpslab.measure.session import Files, RunSession
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.catalogue import catalogue
from rpslab.model.experiment import Design, Experiment
from rpslab.tune.reading import read_candidates
from rpslab.tune.stages import Stages

SPARE_SECONDS = 6  # of the load, so that the watch begins and ends within it


def usual_lines() -> str:
    """A sysctl file of every setting that a built-in traffic can reach."""
    tried = (each for each in catalogue().values() if each.usual and each.traffic)
    return "".join(f"{each.key} = {each.usual}\n" for each in tried)


def catalogue_stages(planner: Planner, own: Round) -> Stages:
    """To price that search before there is a run to hold its file."""
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "usual.conf")).write_text(usual_lines())
        planner = copy(planner)
        planner.options = planner.options.model_copy(update={"tune_from": [str(file)]})
        return Stages(own, [], planner, read_candidates(planner, []))


def with_catalogue(session: RunSession, own: Round) -> RunSession:
    folder = f"{own.name}/search/input"
    session.keep(folder, lambda: {folder: {"usual.conf": usual_lines()}})
    given = {"tune_from": [str(session.writer.folder / folder / "usual.conf")]}
    return replace(session, options=session.options.model_copy(update=given))


def with_diagnosis(session: RunSession, own: Round) -> RunSession:
    """The planted limit is part of the server's stock, so the search starts from it too."""
    planted, folder = own.diagnose, f"{own.name}/search/input"
    assert planted
    if session.options.target != "local":
        raise LabError("This chapter watches a server on this machine. Use --target local.")
    limited = copy(session.server)
    limited.stock = (*limited.stock, *planted.against)
    session = replace(session, server=limited)
    session.keep(folder, lambda: {folder: _diagnosed(session, own, planted)})
    stored = session.writer.folder / folder
    given = {"tune_from": [str(stored / "suggested.conf")], "traffic": [str(stored / "seen.toml")]}
    return replace(session, options=session.options.model_copy(update=given))


def _diagnosed(session: RunSession, own: Round, planted: Variant) -> Files:
    """Runs the real command beside the server, as the user, while the load is sent."""
    arms, port = [Arm("a", session.server, [])], session.options.port
    asked = Experiment(
        own.name, "watched", arms, planted.load, design=Design("sweep"), contrasts={}
    )
    with session.planner() as planner:
        planned = planner.plan(asked)
    if planned.plan.not_run:
        raise LabError(f"There is no traffic to watch, since {planned.plan.reason}.")
    (arm,) = planned.arms
    generator = session.generator(generator_name(arm.traffic))
    seconds = max(round(arm.traffic.duration) - SPARE_SECONDS, 1)
    session.report(f"diagnose: watching for {seconds} s")
    with (
        tempfile.TemporaryDirectory() as out,
        live_arm(session.target, arm, port) as live,
        ThreadPoolExecutor(1) as beside,
    ):
        host, watches = live.bed.server.host, list[Future[str]]()
        words = ["env", f"PYTHONPATH={Path(rpslab.__file__).parents[1]}", sys.executable, "-P"]
        words += f"-m rpslab diagnose --json --port {port} --seconds {seconds} --out".split()
        command = host.person.wrap(shlex.join([*words, out]))

        def watch() -> None:
            watches.append(beside.submit(host.run, command, b"", seconds + 60, "run diagnose"))

        generator.install(live.bed)
        run_trial(generator, [live], on_start=watch)
        found = watches[0].result()
        suggested = Path(out, "suggested.conf").read_text()
        if all(line.startswith("#") for line in filter(None, suggested.splitlines())):
            said = " ".join(found.split())
            raise LabError(f"diagnose suggested no setting to search. It said: {said}")
        seen = Path(out, "traffic.toml").read_text()
        return {"diagnosis.json": found, "suggested.conf": suggested, "seen.toml": seen}
