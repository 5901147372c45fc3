"""For every chapter, `plan` lists the experiments and knobs that `run` then stores."""

import re

import pytest
from click.testing import CliRunner

from lab_support import ROOT
from rpslab import Chapter, load
from rpslab.chapters.catalog import read_catalog, read_cells
from rpslab.cli.plan import plan
from rpslab.measure import loop
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.targets.starting_host import ARTICLES_HOST

MEASURING = [
    pytest.param(
        entry,
        id=entry.name,
        marks=[pytest.mark.rivals] if entry.round.rivals or entry.parameters else [],
    )
    for entry in read_catalog(ROOT)
    if entry.round and not entry.round.diagnose  # whose search depends on what it sees
]


def listed(chapter):
    """By experiment: whether it is measured, and its knobs."""
    printed = CliRunner().invoke(plan, [chapter, "--profile", "smoke"], catch_exceptions=False)
    found = {}
    for name, outcome, body in re.findall(
        r"^  ([a-z0-9-]+): (\S+).*\n((?:    .*\n)*)", printed.output, re.MULTILINE
    ):
        lines = re.findall(r"^    (\S[^:\n]*): (?!left out)", body, re.MULTILINE)
        found[name] = set(lines) if outcome.isdigit() else outcome
    return found


def starting_point(stored):
    """An article says what its host had. Raw messages and a rival's further loads need no stock."""
    further = stored.role == "rival" and stored.name.endswith(("-fixed-rate", "-long-path"))
    bare = further or stored.role == "cell" or stored.generator == "messages"
    return {
        setting.key: setting.value
        for setting in (*Jsond.stock, *(() if bare else ARTICLES_HOST.stock))
    }


@pytest.mark.parametrize("entry", MEASURING)
def test_plan_lists_what_run_stores(entry, tmp_path, monkeypatch):
    cells = [cell for cell in read_cells(entry.path) if cell.kind == "code"]
    calls = set(re.findall(r"\blab\.(\w+)\(", "".join(cell.source for cell in cells)))
    assert calls <= {"provision", "build", "network", "measure", "risk", "by_hand"}
    declared = {}
    exec(next(cell.source for cell in cells if "round" in cell.tags), declared)

    monkeypatch.setattr(loop, "_play", lambda *_: {})  # the plans are stored before any load
    given = entry.parameters | {"profile": "smoke", "data": str(tmp_path)}
    Chapter(entry.name, given).measure(declared["ROUND"])

    (run,) = load(tmp_path).opened
    stored = {
        each.plan.name: each.plan.not_run
        or {
            knob.key
            for arm in each.plan.arms
            for knob in arm.knobs
            if starting_point(each.plan).get(knob.key) != knob.value and not arm.left_out
        }
        for each in run.experiments()
    }
    assert stored
    assert listed(entry.name) == stored
