"""`results` judges a run again only when it has changed, and `export` reads only what it needs."""

import json

import pytest
from click.testing import CliRunner

from made_up_runs import MadeUpRun
from rpslab.analysis import tables
from rpslab.cli import lab


@pytest.fixture
def judged(monkeypatch):
    """The runs that were opened, in order."""
    ids, real = [], tables.open_run
    monkeypatch.setattr(tables, "open_run", lambda data, run: ids.append(run) or real(data, run))
    return ids


def command(data, *words):
    return CliRunner().invoke(lab, [*words, "--data", str(data)])


def rows(data):
    return json.loads(command(data, "results", "--json").stdout)


def test_only_a_run_that_grew_is_judged_again(tmp_path, judged):
    first, second = (MadeUpRun(tmp_path, n).compare("gro", ratio=1.2) for n in (1, 2))
    fresh = rows(tmp_path)
    judged.clear()
    assert (rows(tmp_path), judged) == (fresh, [])
    second.compare("qdisc")
    assert [(row["run"], row["comparison"]) for row in rows(tmp_path)] == [
        (first.run.id, "gro"),
        (second.run.id, "qdisc"),
        (second.run.id, "gro"),
    ]
    assert judged == [second.run.id]


def test_several_processes_give_the_same_rows_in_the_same_order(tmp_path, monkeypatch):
    monkeypatch.setattr("rpslab.analysis.each_run.RUNS_WORTH_A_PROCESS", 1)
    ids = [MadeUpRun(tmp_path, n).compare("gro", ratio=1 + n / 10).run.id for n in (1, 2, 3)]
    singly = [json.loads(command(tmp_path, "results", each, "--json").stdout)[0] for each in ids]
    assert rows(tmp_path) == singly


def test_a_run_that_is_damaged_later_is_left_out(tmp_path):
    run = MadeUpRun(tmp_path, 1).compare("gro").run
    assert rows(tmp_path)
    next(run.folder.rglob("trials.json")).write_text("{}")
    done = command(tmp_path, "results", "--json")
    assert json.loads(done.stdout) == []
    assert f"Left out {run.id}" in done.stderr


@pytest.mark.parametrize("words", [["verify"], ["results", "RUN"], ["export", "RUN"]])
def test_these_read_the_run_itself_each_time(tmp_path, judged, words):
    named, other = (MadeUpRun(tmp_path, n).compare("gro").run.id for n in (1, 2))
    rows(tmp_path)
    judged.clear()
    command(tmp_path, *(word.replace("RUN", named) for word in words))
    assert judged == ([named] if "RUN" in words else [named, other])


def test_a_bare_export_opens_no_run_without_a_search(tmp_path, judged):
    MadeUpRun(tmp_path, 1).compare("gro")
    assert "no search" in str(command(tmp_path, "export").exception)
    assert judged == []
