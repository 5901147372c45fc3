import json

import pytest

from made_up_runs import STACKS, MadeUpRun
from rpslab.analysis.gate import gate
from rpslab.analysis.tables import load
from rpslab.analysis.verdicts import judge_run
from rpslab.cli.comparison_report import ComparisonReport


@pytest.mark.parametrize(
    ("ratio", "plan", "outcome", "said"),
    [
        (1.0, {}, "pass", "rules out a loss of 3%"),
        (0.9, {}, "fail", "beyond a loss of 3%"),
        (0.978, {}, "undecided", "-p setups 2"),
        (0.97, {}, "undecided", "over 99 repeats"),
        (1.5, {"setups": 8}, "undecided", "inconclusive"),
        (0, {}, "fail", "the server sent no replies"),
    ],
)
def test_only_an_interval_that_rules_out_the_loss_passes(tmp_path, ratio, plan, outcome, said):
    (result,) = judge_run(MadeUpRun(tmp_path).compare("compare", ratio=ratio, **plan).run)
    found = gate(result, 3)
    assert found.outcome == outcome
    assert said in found.reason


def _gate_after(tmp_path, pattern, change):
    run = MadeUpRun(tmp_path).compare("compare", ratio=1.1).run
    (path,) = run.folder.glob(f"*/*/{pattern}")
    marker, brace, rest = path.read_text().partition("{")
    change(document := json.loads(brace + rest))
    path.write_text(marker + json.dumps(document))
    return gate(*judge_run(run), 3)


@pytest.mark.parametrize("where", ["setup-06", "solo-b"])
@pytest.mark.parametrize(
    ("counts", "said"),
    [
        ({}, "rules out"),
        ({"queued": 100}, "rules out"),
        ({"other_status": 1000, "such_as": 302}, "such as 302"),
        ({"other_body": 1000}, "without the expected text"),
        ({"unanswered": 13}, "never answered 13 of the 256"),
        ({"unanswered": 1, "queued": 99}, "never answered 100 of the 256"),
        ({"dropped": 13}, "closed 13 of 256"),
        ({"replies": 0}, "could not be checked"),
    ],
)
def test_one_wrong_trial_anywhere_keeps_the_gate_shut(tmp_path, where, counts, said):
    def change(figures):
        figures["served"] = {"replies": figures["requests"], "opened": 256} | counts

    found = _gate_after(tmp_path, f"{where}/b.wrk.txt", change)
    assert said in found.reason
    assert (found.outcome == "pass") == (said == "rules out")


@pytest.mark.parametrize(
    ("cpus", "idle_ticks", "outcome"), [(1, 150, "undecided"), (4, 600, "pass")]
)
def test_two_idle_sides_are_in_doubt_but_one_busy_thread_is_not(
    tmp_path, cpus, idle_ticks, outcome
):
    def change(document):
        trial = document["trials"][1]
        trial["client_cpu"][0]["ticks"]["idle"] = 150
        trial["server_cpu"] |= {"cpus": cpus, "ticks": {"idle": idle_ticks, "iowait": 0}}

    found = _gate_after(tmp_path, "setup-02/trials.json", change)
    assert found.outcome == outcome
    assert ("rate limiter" in found.reason) == (outcome == "undecided")


@pytest.mark.parametrize("blind", ["a", "b", "ab"])
def test_a_profile_with_no_known_frame_still_gets_its_gate_line(
    tmp_path, capsys, monkeypatch, blind
):
    for arm in blind:
        monkeypatch.setitem(STACKS, arm, {"[other]": 10, "jsond": 5})
    MadeUpRun(tmp_path).compare("compare", role="compare")
    report = ComparisonReport(load(tmp_path), 3)
    report.show()
    assert "Gate: pass" in capsys.readouterr().out
    assert "rpslab: pass" in report.markdown()
