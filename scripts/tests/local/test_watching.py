"""Every reply and connection is checked through the whole trial, by the library inside wrk."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rpslab.analysis.doubts import said_of
from rpslab.analysis.readings import Reading
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.custom import Command
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.traffic import Traffic
from rpslab.store.measurements import parse_output
from rpslab.store.records import StoredArm

SERVER = f"{sys.executable} {Path(__file__).with_name('watched_server.py')} {{host}} {{port}}"
TLS = {"scheme": "https"}
MIX = {"mix": [(3, "GET", "/json"), (1, "GET", "/empty")]}


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x"
    words = [*make.split(), "-keyout", "-"]
    path.write_bytes(subprocess.run(words, check=True, capture_output=True).stdout)
    return path


def trial_of(session, command, pem, asked, warmup=0):
    load = Traffic(**{"connections": 40, "duration": 0.7} | asked)
    server = Command(f"{command} {pem}" if load.scheme == "https" else command, False)
    with live_arm(session.target, Arm("a", server, [], load), 8080) as arm:
        (raw,) = run_trial(Wrk(), [arm], warmup)
    stored = StoredArm(name="a", server="x", load=load.model_dump())
    measured = parse_output(raw.files[raw.trial.outputs[0]])
    return Reading(SimpleNamespace(folder=Path("setup-01")), stored, raw.trial, measured)


def complaints(reading):
    return reading.problems + said_of("a", [{"a": [reading], "b": [reading]}], "doubts")


@pytest.mark.parametrize(
    ("kind", "asked", "said"),
    [
        ("redirects", {}, "such as 302"),
        ("redirects", MIX, "such as 302"),
        ("errs", {}, "without the expected text"),
        ("errs", {"path": "/", "expect_body": "World", "pipeline": 4}, "without the expected text"),
        ("errs", TLS, "without the expected text"),
        ("hangs", {}, "never answered 2 of the 40"),
        ("hangs", TLS, "never answered 2 of the 40"),
        ("stalls", {}, "never answered 2 of the 40"),
        ("drops", {}, "closed 2 of 4"),
        ("drops", TLS, "closed 2 of 4"),
        ("resets", {}, "closed 2 of 4"),
    ],
)
def test_one_in_twenty_going_wrong_in_mid_trial_is_seen(session, pem, kind, asked, said):
    assert said in " ".join(complaints(trial_of(session, f"{SERVER} {kind}", pem, asked)))


def test_the_warm_up_is_checked_too(session, pem):
    reading = trial_of(session, f"{SERVER} errs", pem, {}, warmup=0.5)
    assert reading.problems[0].startswith("in the warm-up")


@pytest.mark.alone
def test_a_rate_that_a_limiter_set_is_in_doubt(session, pem):
    reading = trial_of(session, f"{SERVER} limits", pem, {})
    if reading.busier_side > 0.5 and reading.process_seconds < 0.1:
        pytest.skip("other programs keep these CPUs busy")
    assert "rate limiter" in " ".join(complaints(reading))


@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("plain", {"pipeline": 16}),
        ("plain", MIX),
        ("plain", {"connections": 1}),
        ("chunks", {}),
        ("chunks", TLS),
        ("varies", {}),
        ("varies", {"path": "/"}),
        ("varies", {"path": "/", "expect_body": "Hello, World"} | TLS),
        ("closes", {}),
        ("closes", TLS),
        ("slow", {"connections": 64}),
    ],
)
def test_an_honest_server_raises_no_alarm(session, pem, kind, asked):
    reading = trial_of(session, f"{SERVER} {kind}", pem, asked)
    served, requests = reading.measured.served, reading.measured.requests
    in_flight = reading.arm.load.connections * reading.arm.load.pipeline
    assert 0 < requests <= served.replies <= requests + in_flight
    assert served.other_status == served.other_body == served.unanswered == served.dropped == 0
    assert reading.problems == reading.unserved == []
    if kind != "slow":  # it sleeps, to be slow on any machine
        assert complaints(reading) == []


def test_one_thread_behind_a_short_queue_raises_no_alarm(session, pem):
    start = "import http.server as h; h.HTTPServer(('{host}', {port}), h.SimpleHTTPRequestHandler)"
    command = f'{sys.executable} -c "{start}.serve_forever()"'
    reading = trial_of(session, command, pem, {"path": "/", "connections": 256})
    # It may well be idle, while the clients that it had no room for wait to send their SYN again.
    assert reading.problems == reading.unserved == reading.doubts == []
