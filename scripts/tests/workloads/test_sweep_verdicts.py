"""From oha's output to histograms, and from stored sweeps to verdicts and sentences."""

from dataclasses import replace

import pytest

from made_up_runs import JITTER, MadeUpRun
from rpslab import load
from rpslab.analysis.edits import edited
from rpslab.analysis.readings import DELAYED_US
from rpslab.analysis.verdicts import judge_run
from rpslab.chapters.round import parse_round
from rpslab.errors import LabError
from rpslab.measure.load.oha import Stream, read_streams
from rpslab.measure.targets.base import Endpoint
from rpslab.store.measurements import Figures, share_over
from rpslab.store.records import CpuUse, Plan, StoredArm, StoredTraffic, Trial, Trials

HEADER = "request-start,DNS,DNS+dialup,Response-delay,request-duration,bytes,status\n"
STREAM = Stream(Endpoint(None, (1,), "", "", ""), "oha", "http://host/json", 1000, 1)


def output(start=lambda n: n / 1000, status=200, count=STREAM.requests):
    """Every reply takes 0.1 ms from when it was sent. oha's clock began 7 ms earlier."""
    rows = (f"{0.007 + start(n)},0,0,0.0001,0.0001,27,{status}\n" for n in range(count))
    return [(STREAM, HEADER + "".join(rows))]


def test_requests_on_time_have_only_their_own_latency():
    measured = read_streams(output()).measurement
    assert (measured.requests, measured.errors) == (1000, {"failed": 0})
    assert measured.lateness == {0: 1000}
    assert list(measured.histogram) == [pytest.approx(100, rel=0.02)]


def test_a_stalled_generator_cannot_hide_the_wait():
    # Those due from 500 to 599 ms all leave at 600 ms, and each is answered at once.
    measured = read_streams(output(lambda n: 0.6 if 500 <= n < 600 else n / 1000)).measurement
    assert max(measured.histogram) == pytest.approx(100_100, rel=0.02)
    assert share_over(measured.histogram, 50_000) == pytest.approx(0.05, abs=0.002)


def test_errors_and_missing_replies_are_not_answers():
    assert read_streams(output(status=502)).errors == {"failed": 1300}
    assert read_streams(output(count=1200)).errors == {"failed": 100}
    assert read_streams(output(count=0)).histogram == []


@pytest.mark.parametrize("text", ["", "Summary:\n", HEADER + "0.1,0,0"])
def test_other_output_is_refused(text):
    with pytest.raises(LabError, match="cargo install oha"):
        read_streams([(STREAM, text)])


def stream(delayed=0, late=0, failed=0, slowest=5000):
    return Figures(
        duration_us=1_000_000,
        requests=1000,
        errors={"failed": failed},
        histogram=[(1000, 1000 - delayed), (slowest, delayed)],
        lateness=[(500, 1000 - late), (DELAYED_US + 1, late)],
    ).line


TRAFFIC = {"rate": 1000, "slow_ms": 5, "clients": 1, "servers": 1, "tiers": 1}


def long_tail(data, pool=None, setups=6, left_out="", **plan):
    made, second = MadeUpRun(data), StoredTraffic(duration=1)
    arms = [
        StoredArm(name=name, server="jsond", load=second, traffic=TRAFFIC, left_out=why)
        for name, why in (("inline", ""), ("pool", left_out))
    ]
    sweep = Plan(
        chapter="long-tail",
        name="fixed-rate",
        role="sweep",
        method="sweep",
        generator="oha",
        judged_by="p99",
        setups=6,
        arms=arms,
        contrasts={"pooling": ("inline", "pool")},
        **plan,
    )
    made.writer.add("long-tail/fixed-rate/plan.json", sweep)
    trials = Trials(trials=[Trial(arm=a.name, commands=[], outputs=[a.name]) for a in arms])
    for number, noise in enumerate(JITTER[:setups], 1):
        inline = stream(round(300 * noise), slowest=round(5000 * noise))
        files = {"inline": inline, "pool": pool or stream(5), "trials.json": trials}
        made.writer.add_setup(f"long-tail/fixed-rate/setup-{number:02d}", files)
    (result,) = judge_run(made.run)
    return result


def test_a_fixed_rate_is_judged_by_its_tail(tmp_path):
    long_tail(tmp_path)
    lab = load(tmp_path)
    delayed = lab.trials.groupby("arm").delayed.mean()
    assert dict(delayed) == pytest.approx({"inline": 0.3, "pool": 0.005}, rel=0.01)
    (row,) = lab.comparisons.itertuples()
    assert (row.verdict, row.ratio) == ("faster", pytest.approx(5, rel=0.01))


@pytest.mark.parametrize(
    ("given", "verdict", "reason"),
    [
        ({"pool": stream(late=60)}, "client-limited", "oha was the limit in 6 of 6 repeats"),
        ({"pool": stream(failed=2)}, "invalid", "errors in 1000 requests: 2 failed"),
        ({"pool": stream(delayed=300)}, "no-detectable-effect", "still allow"),
        ({"setups": 5}, "inconclusive", "5 of the 6"),
        ({"setups": 0}, "inconclusive", "0 of the 6"),
        ({"no_claim": "one core"}, "inconclusive", "one core"),
        ({"left_out": "no oha"}, "skipped", "no oha"),
    ],
)
def test_a_doubt_takes_the_verdict_away(tmp_path, given, verdict, reason):
    long_tail(tmp_path, **given)
    (row,) = load(tmp_path).comparisons.itertuples()
    assert row.verdict == verdict
    assert reason in row.reason


@pytest.mark.parametrize(("late_us", "limited"), [(30, False), (500, True)])
def test_a_client_that_looks_busy_is_the_limit_only_if_it_sent_late(tmp_path, late_us, limited):
    def use(idle):
        ticks = {"idle": idle, "iowait": 0}
        return CpuUse(cpus=1, seconds=1, ticks=ticks, interrupts=0, context_switches=0)

    reading = long_tail(tmp_path).pairs[0]["a"][0]
    trial = reading.trial.model_copy(update={"client_cpu": [use(0)], "server_cpu": use(50)})
    measured = replace(reading.measured, lateness={late_us: 1000})
    assert replace(reading, trial=trial, measured=measured).client_limited == limited


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        ({"series": "Only a label"}, False),
        ({"flags": {"workers": 2}}, True),
        ({"traffic": TRAFFIC | {"rate": 2000}}, True),
        ({"load": {"duration": 9}}, True),
    ],
)
def test_a_sweep_says_when_its_round_was_edited(tmp_path, change, noticed):
    points = {"inline": {"traffic": TRAFFIC}, "pool": {"traffic": TRAFFIC} | change}
    sweep = {"generator": "oha", "points": points, "contrasts": {"pooling": ["inline", "pool"]}}
    round = parse_round({"name": "long-tail", "sweeps": {"fixed-rate": sweep}})
    assert edited(round, long_tail(tmp_path).plan) == noticed
