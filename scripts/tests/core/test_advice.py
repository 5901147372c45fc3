"""What the stored searches advise. Their files hold older words, which must not show."""

import re

import pytest

from lab_support import ROOT, lab, refusal
from made_up_runs import MadeUpRun
from rpslab import load
from rpslab.analysis.advice import reviewed
from rpslab.cli import export
from rpslab.errors import LabError
from rpslab.store.runs import Run

NGINX = "run-20261227-053848-319d"
UNGUARDED = "run-20261227-061330-c855"
GUARDED = "run-20261227-062353-4d12"
UNDER_ALL_TRAFFIC = "run-20261230-041936-b1bf"
EXAMPLE = ROOT / "server/examples/static-nginx/99-web.conf"


def test_bbr_gets_no_verdict_from_a_short_path():
    found = load(run=NGINX)
    bbr = found.candidates.set_index("value").loc["bbr"]
    assert (bbr.status, bbr.kept) == ("not-exercised", True)
    (search,) = found.searches.itertuples()
    assert not search.holds
    assert search.summary.startswith("No change is recommended.")
    assert "%" not in search.summary


def test_a_line_whose_long_path_gave_no_figure_is_not_said_to_have_had_a_short_one(monkeypatch):
    (run,) = load(run=UNDER_ALL_TRAFFIC).opened
    stored, spoiled = run.decision("tune"), {"effects": [], "reason": "Its trials were invalid."}
    bbr = next(each for each in stored.candidates if each.value == "bbr").model_copy(update=spoiled)
    monkeypatch.setattr(Run, "decision", lambda *_: stored.model_copy(update={"candidates": [bbr]}))
    assert reviewed(run, "tune", []).candidates[0].reason == spoiled["reason"]


def test_advice_names_each_action_with_its_risk():
    (summary,) = load(run=GUARDED).searches.summary
    assert summary.startswith("Remove the firewall's rules. Risk: It removes the host's firewall")
    assert "Do not batch interrupts with busy polling" in summary
    assert not re.search("Keep|Drop|netfilter", summary)


def test_switching_gro_off_is_exported_only_with_consent(tmp_path):
    def is_switched_off(folder, *consent):
        lab("export", "run-20270101-110820-531a", "--out", tmp_path / folder, *consent)
        script = (tmp_path / folder / "rpslab-tune.sh").read_text()
        assert "Receiving uploads" in script.replace("\n# ", " ")
        return bool(re.search(r"^ *change .*generic-receive-offload", script, re.MULTILINE))

    assert not is_switched_off("plain")
    assert is_switched_off("agreed", "--consent", "gro")


def test_a_search_without_guards_says_so_and_switches_nothing_on(tmp_path):
    said = lab("export", UNGUARDED, "--out", tmp_path).stdout
    script = (tmp_path / "rpslab-tune.sh").read_text()
    for text in (said, script.replace("\n# ", " ")):
        assert "Guards were lifted" in text
        assert "Do not switch off receive offload (GRO)" in text
    assert "Nothing is switched on" in said
    assert re.search(r"^ *# change .*gro_flush_timeout", script, re.MULTILINE)


def test_the_examples_annotated_file_is_what_export_writes(tmp_path):
    lab("export", "run-20261230-041936-b1bf", "--from", EXAMPLE, "--out", tmp_path)
    written = (tmp_path / "annotated" / EXAMPLE.name).read_text()
    assert written == EXAMPLE.with_suffix(".annotated.conf").read_text()
    assert {*EXAMPLE.read_text().splitlines()} <= {*written.splitlines()}
    assert not re.search(r"[Ll]ine \d", written)


def test_an_edited_file_is_not_annotated(tmp_path):
    edited = tmp_path / EXAMPLE.name
    edited.write_text(EXAMPLE.read_text().replace("= bbr", "= reno"))
    said = refusal("export", NGINX, "--from", edited, "--out", tmp_path / "out")
    assert "not the settings that" in said
    assert not (tmp_path / "out").exists()


def test_a_run_with_no_search_is_not_exported(tmp_path):
    MadeUpRun(tmp_path).compare("backlog", ratio=1.2)
    (run,) = load(tmp_path).ids
    assert "scripts/lab tune" in refusal("export", run, "--data", tmp_path, "--out", tmp_path)


def test_a_bare_export_takes_no_other_machines_or_servers_search(monkeypatch, tmp_path):
    both, one = load(run=[NGINX, GUARDED]), load(run=[UNGUARDED, GUARDED])
    monkeypatch.setattr(export, "this_machine", lambda: both.opened[0].identity)
    assert export.own_search(one).id == GUARDED
    with pytest.raises(LabError, match="several servers"):
        export.own_search(both)
    MadeUpRun(tmp_path, 0, {"processor": "Another"}).compare("backlog", ratio=1.2)
    monkeypatch.setattr(export, "this_machine", lambda: load(tmp_path).opened[0].identity)
    with pytest.raises(LabError, match="no search"):
        export.own_search(one)
