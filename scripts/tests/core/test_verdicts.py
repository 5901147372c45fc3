import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from made_up_runs import JITTER, MadeUpRun
from rpslab.analysis.gate import gate
from rpslab.analysis.statistics import estimate, holm
from rpslab.analysis.verdicts import confirmed, control_warning, judge_run
from rpslab.store.measurements import Measurement, merged
from rpslab.store.runs import Run


@given(st.lists(st.integers(50, 200), min_size=3, max_size=20, unique=True))
def test_the_interval_is_scipys(percents):
    logs = [math.log(percent / 100) for percent in percents]
    expected, found = stats.ttest_1samp(logs, 0), estimate([p / 100 for p in percents])
    low, high = expected.confidence_interval()
    assert (found.low, found.high) == pytest.approx((math.exp(low), math.exp(high)))
    assert found.p == pytest.approx(expected.pvalue)


def test_the_interval_covers_the_truth_95_times_in_100():
    draw = random.Random(1)
    found = [estimate([1.1 * draw.lognormvariate(0, 0.05) for _ in range(6)]) for _ in range(2000)]
    assert sum(each.low < 1.1 < each.high for each in found) / 2000 == pytest.approx(0.95, abs=0.02)


def test_holm_stops_at_the_first_failure():
    assert holm([0.04, 0.001, 0.03, 0.015]) == [False, True, False, True]


def test_clients_merge_by_histogram_not_by_averaging_percentiles():
    fast = Measurement(1, 990, 990, 0, {"read": 1}, {100: 990}, {})
    slow = Measurement(1, 10, 10, 0, {"read": 2}, {9000: 10}, {})
    both = merged([fast, slow])
    assert (both.rate, both.errors) == (1000, {"read": 3})
    assert (both.percentile(99), both.percentile(99.9)) == (100, 9000)


@pytest.mark.parametrize(
    ("made", "verdict", "reason"),
    [
        ({"ratio": 1.2}, "faster", ""),
        ({"ratio": 0.8}, "slower", ""),
        ({"ratio": 1.0}, "no-detectable-effect", "-1.2% to +1.2%"),
        ({"ratio": 1.2, "jitter": JITTER[:3]}, "inconclusive", "3 of the 6"),
        ({"ratio": 1.2, "no_claim": "one core"}, "inconclusive", "one core"),
        ({"ratio": 0}, "slower", "no replies"),
        ({"not_run": "already-set", "reason": "so here"}, "already-set", "so here"),
    ],
)
def test_verdicts(tmp_path, made, verdict, reason):
    (result,) = judge_run(MadeUpRun(tmp_path).compare("gro", **made).run)
    assert result.verdict == verdict
    assert reason in result.reason


def _edit_each(run, pattern, old, new):
    for path in run.folder.glob(f"*/*/{pattern}"):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("pattern", "old", "new", "reason"),
    [
        ("b.wrk.txt", '"errors": {}', '"errors": {"status": 9000}', "9000 status"),
        ("b.wrk.txt", "2000000", "85000", "ran for 0.09 s"),
        ("b.wrk.txt", "[[400, 95], [900, 5]]", "[]", "after wrk's timeout"),
        ("trials.json", '"problems": []', '"problems": ["gro changed"]', "gro changed"),
        ("trials.json", '"allowances": {}', '"allowances": {"pps": 9000}', "pps rose by 9000"),
    ],
)
def test_one_spoiled_setup_makes_the_comparison_invalid(tmp_path, pattern, old, new, reason):
    run = MadeUpRun(tmp_path).compare("gro", ratio=1.2).run
    _edit_each(run, f"setup-03/{pattern}", old, new)
    (result,) = judge_run(run)
    assert result.verdict == "invalid"
    assert reason in result.reason


def _judged_with(run, ticks, **fields):
    for path in run.folder.glob("*/*/setup-*/trials.json"):
        document = json.loads(path.read_text())
        for trial in document["trials"]:
            trial["server_cpu"]["ticks"] |= ticks
            trial |= fields
        path.write_text(json.dumps(document))
    (result,) = judge_run(Run(run.folder))
    return result


def test_other_programs_on_the_servers_cpu_get_a_warning(tmp_path):
    run = MadeUpRun(tmp_path).compare("gro").run
    assert _judged_with(run, {"system": 100}).disturbance == ""
    assert "took 50%" in _judged_with(run, {"system": 150}, system_seconds=0.3).disturbance


def test_an_idle_server_beside_a_busy_client_is_client_limited(tmp_path):
    result = _judged_with(MadeUpRun(tmp_path).compare("gro").run, {"idle": 100})
    assert (result.verdict, result.judged) == ("client-limited", False)
    assert "100% busy and the server's 50%" in result.reason


@pytest.mark.parametrize(
    ("ratio", "cost", "verdict", "outcome"),
    [
        (1.136, 0.88, "faster", "pass"),
        (0.86, 1.16, "slower", "fail"),
        (0.984, 1.016, "slower", "undecided"),  # the true loss may be larger
        (1.0, 1.0, "client-limited", "undecided"),
        (1.136, 1.0, "client-limited", "undecided"),  # the gain is only the client's
        (1.136, 0.98, "client-limited", "undecided"),
        (1.136, 1.1, "client-limited", "undecided"),
    ],
)
def test_a_difference_stands_beside_a_busy_client_if_cpu_time_bears_it_out(
    tmp_path, ratio, cost, verdict, outcome
):
    run = MadeUpRun(tmp_path).compare("gro", ratio=ratio).run
    for path in run.folder.glob("*/*/setup-*/trials.json"):
        document = json.loads(path.read_text())
        document["trials"][1] |= {"user_seconds": ratio * cost, "system_seconds": 0}
        path.write_text(json.dumps(document))
    result = _judged_with(run, {"idle": 30})
    assert (result.limited_setups, result.verdict) == (6, verdict)
    assert gate(result, 3).outcome == outcome


@pytest.mark.parametrize(("lasted_us", "verdict"), [(650_000, "faster"), (1_900_000, "invalid")])
def test_a_short_trial_may_overrun(tmp_path, lasted_us, verdict):
    run = MadeUpRun(tmp_path).compare("gro", ratio=1.2).run
    _edit_each(run, "setup-03/*.wrk.txt", "2000000", str(lasted_us))
    _edit_each(run, "setup-0[!3]/*.wrk.txt", "2000000", "400000")
    assert _judged_with(run, {}, short_seconds=0.4).verdict == verdict


def test_a_marginal_winner_among_many_is_not_confirmed(tmp_path):
    made = MadeUpRun(tmp_path).compare("clear", ratio=1.2).compare("marginal", ratio=1.014)
    for number in range(5):
        made.compare(f"null-{number}")
    found = judge_run(made.run)
    assert [r.name for r in found if r.verdict == "faster"] == ["clear", "marginal"]
    assert [r.name for r in confirmed(found)] == ["clear"]


def test_a_failed_control_flags_the_run(tmp_path):
    sound = MadeUpRun(tmp_path, 1).compare("baseline", "a-a", role="a-a")
    failed = MadeUpRun(tmp_path, 2).compare("baseline", "a-a", 1.05, role="a-a")
    assert control_warning(sound.run) == ""
    assert "+5.0%" in control_warning(failed.run)
