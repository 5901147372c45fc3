"""Whole commands against a made-up server, whose true figures are known."""

import json
import re
from types import SimpleNamespace

import pytest

from fakes import FakeGenerator, Performance
from rpslab import LabError, load
from rpslab.measure.load.kinds import GENERATORS
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import Command
from rpslab.measure.session import open_session
from rpslab.measure.targets.choose import open_target
from rpslab.model.arm import two_arms
from rpslab.model.experiment import Experiment
from rpslab.model.objective import OBJECTIVES, Objective
from rpslab.model.options import parse_options
from rpslab.store.path_record import PathRecord

# More threads give a higher rate, and a larger cache a shorter tail.
TRIES = ("--try", "threads=1,2", "--try", "cache=1,2")


def made_up_server(live):
    def doubled(flag):
        return f"--{flag} 2" in live.running.command

    return Performance(
        rate=12_500 if doubled("threads") else 10_000,
        slowest_us=2000 if doubled("cache") else 4000,
    )


@pytest.fixture(autouse=True)
def serving(fake_lab):
    fake_lab.serves = made_up_server


def compare(fake_lab, b, **parameters):
    words = ("compare", "--a", "app", "--b", f"app {b}", "--json")
    return json.loads(fake_lab.command(*words, **parameters))


def tune(fake_lab, **parameters):
    """The options that it keeps, and the ratio that it confirms."""
    words = ("tune", "--server-cmd", "app --threads {threads} --cache {cache}", *TRIES)
    found = json.loads(fake_lab.command(*words, "--json", "--no-site", **parameters))
    return [each["key"] for each in found["candidates"] if each["kept"]], found["confirmed"][
        "ratio"
    ]


def test_compare_finds_the_true_ratio(fake_lab):
    row = compare(fake_lab, "--threads 2")
    assert (row["verdict"], row["ratio"]) == ("faster", pytest.approx(1.25, rel=0.01))


def test_latencies_that_round_alike_are_known_only_to_a_bucket(fake_lab, monkeypatch):
    monkeypatch.setattr(fake_lab, "noise", lambda: 1)
    words = ("compare", "--a", "app", "--b", "app", "--json", "--fail-below", "1")
    row = json.loads(fake_lab.command(*words, objective="p50"))
    assert (row["low"], row["high"]) == pytest.approx((1 / 1.02, 1.02), abs=1e-4)
    assert row["gate"] == "undecided"


def test_the_first_check_asks_for_the_traffic_files_request(fake_lab, monkeypatch, tmp_path):
    asked = set()
    monkeypatch.setattr(FakeGenerator, "check", lambda _, live: asked.add(live.arm.traffic.path))
    (tmp_path / "mine.toml").write_text('path = "/api"\n')
    compare(fake_lab, "--threads 2", traffic=tmp_path / "mine.toml")
    assert asked == {"/api"}


def test_tune_keeps_only_what_raises_the_rate(fake_lab):
    assert tune(fake_lab) == (["threads"], pytest.approx(1.25, rel=0.01))


@pytest.fixture
def p999(monkeypatch):
    entry = Objective("p999", "p99.9 latency", "us", lambda trial: trial.latency_us(99.9))
    monkeypatch.setitem(OBJECTIVES, entry.name, entry)
    return entry.name


def test_a_new_objective_decides_a_comparison(fake_lab, p999):
    row = compare(fake_lab, "--cache 2", objective=p999)
    assert (row["verdict"], row["ratio"]) == ("faster", pytest.approx(2, rel=0.01))


def test_a_new_objective_decides_a_search(fake_lab, p999):
    assert tune(fake_lab, objective=p999) == (["cache"], pytest.approx(2, rel=0.01))


def test_a_search_says_that_a_time_which_halved_has_fallen(fake_lab, monkeypatch):
    monkeypatch.setattr(fake_lab, "noise", lambda: 1)
    words = ("tune", "--server-cmd", "app --cache {cache}", "--try", "cache=1,2", "--no-site")
    said = " ".join(fake_lab.command(*words, objective="p99").split())
    assert re.search(r"A change in p99 latency of -(49|50)\.\d% .* in the screen", said)
    assert re.search(r"together changed p99 latency by -(49|50)\.\d%", said)


@pytest.fixture
def another(monkeypatch):
    class Another(FakeGenerator):
        program = "another"

    monkeypatch.setitem(GENERATORS, "another", Another)
    return "another"


def sent_by(fake_lab):
    """By the generators' own account, and by the names of the stored outputs."""
    outputs = fake_lab.data.glob("runs/*/*/*/setup-*/*.txt")
    return {program for program, _ in fake_lab.trials}, {path.suffixes[-2] for path in outputs}


def test_a_new_generator_sends_a_comparisons_load(fake_lab, another):
    row = compare(fake_lab, "--threads 2", generator=another)
    assert row["ratio"] == pytest.approx(1.25, rel=0.01)
    assert sent_by(fake_lab) == ({"another"}, {".another"})


def test_a_new_generator_sends_all_of_a_searchs_load(fake_lab, another):
    assert tune(fake_lab, generator=another) == (["threads"], pytest.approx(1.25, rel=0.01))
    assert sent_by(fake_lab) == ({"another"}, {".another"})


def test_a_failing_server_costs_only_its_own_experiments(fake_lab):
    def serves(live):
        if live.arm.server.name == "broken":
            raise LabError("broken fell over")
        return Performance()

    fake_lab.serves = serves
    ours, broken, sound = (Command(name, False) for name in ("ours", "broken", "sound"))
    experiments = [
        Experiment("x", name, two_arms(ours, [], [], other))
        for name, other in {"first": broken, "second": sound, "third": broken}.items()
    ]
    options = parse_options(fake_lab.parameters | {"run": "run-test", "setups": 2})
    with open_session(open_target(options), options, ours, print) as session:
        session.provision()
        with pytest.raises(LabError, match=r"^broken fell over$"):
            measure(session, experiments)
    (run,) = load(fake_lab.data).opened
    setups = {each.plan.name: len(each.setups) for each in run.experiments()}
    assert setups == {"first": 0, "second": 2, "third": 0}
    assert [live.arm.server for _, live in fake_lab.trials].count(broken) == 1


def failing(share, whose):
    def serves(live):
        return Performance(failed=share if live.arm.name in whose else 0)

    return serves


@pytest.mark.parametrize(
    ("objective", "share", "whose", "verdict", "gate"),
    [
        ("rate", 0.2, "b", "slower", "fail"),
        ("p99", 0.05, "b", "slower", "fail"),
        ("cpu", 0.2, "b", "slower", "fail"),
        ("p50", 0.05, "b", "invalid", "undecided"),  # the median cannot show it
        ("rate", 0.2, "a", "faster", "undecided"),  # a broken yardstick passes nothing
        ("rate", 0.2, "ab", "invalid", "undecided"),
    ],
)
def test_a_failed_request_counts_against_its_arm(fake_lab, objective, share, whose, verdict, gate):
    fake_lab.serves = failing(share, whose)
    words = ("compare", "--a", "app", "--b", "app", "--json", "--fail-below", "3")
    row = json.loads(fake_lab.command(*words, objective=objective))
    assert (row["verdict"], row["gate"]) == (verdict, gate)


@pytest.mark.parametrize(("late", "verdict"), [({3}, "faster"), (range(999), "invalid")])
def test_a_trial_is_run_again_if_the_path_fell_behind(fake_lab, monkeypatch, late, verdict):
    counts = dict.fromkeys(PathRecord.model_fields, 0)
    readings = (PathRecord(**counts | {"delay_ms": 10 if n in late else 0}) for n in range(999))
    path = SimpleNamespace(read=readings.__next__)
    monkeypatch.setattr("rpslab.measure.trials.trial.open_paths", lambda live: [path])
    assert compare(fake_lab, "--threads 2")["verdict"] == verdict


def test_a_share_is_of_what_arm_a_can_serve(fake_lab):
    row = compare(fake_lab, "--threads 2", traffic="steady")
    *peak, last = (live.arm.traffic.rate for _, live in fake_lab.trials)
    assert (peak[0], last) == (0, pytest.approx(6000, rel=0.01))
    assert (row["traffic"], row["objective"], row["unit"]) == ("steady", "p99", "us")
