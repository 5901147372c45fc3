"""Whole commands against a made-up server, whose true figures are known."""

import json

import pytest

from fakes import FakeGenerator, Performance
from rpslab import Chapter, LabError, load
from rpslab.measure.load.kinds import GENERATORS
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import Command
from rpslab.measure.session import open_session
from rpslab.measure.targets.choose import open_target
from rpslab.measure.trials import trial
from rpslab.model.arm import two_arms
from rpslab.model.experiment import Experiment
from rpslab.model.objective import OBJECTIVES, Objective
from rpslab.model.options import parse_options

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


def test_points_that_differ_only_in_delay_each_get_their_own_path(fake_lab, monkeypatch):
    in_place, met = [], []

    def prepare_path(until, bed, traffic, port):
        in_place.append(traffic.delay_ms)
        until.callback(in_place.pop)

    def serves(live):
        met.append((live.arm.name, *in_place))
        return Performance()

    monkeypatch.setattr(trial, "prepare_path", prepare_path)
    fake_lab.serves = serves
    points = {"near": {"load": {"delay_ms": 10}}, "far": {"load": {"delay_ms": 80}}}
    chapter = Chapter("scaling", fake_lab.parameters | {"server_cmd": "app", "setups": 2})
    sweep = {"generator": "fake", "points": points}
    chapter.measure({"name": "scaling", "sweeps": {"delay": sweep}})
    assert met == [("near", 10), ("far", 80), ("far", 80), ("near", 10)]
    near, far = (live.running for _, live in fake_lab.trials[:2])
    assert near is far  # one server plays both, so the path cannot belong to its start
