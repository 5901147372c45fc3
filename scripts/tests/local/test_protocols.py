"""Servers as people have them: HTTP/2, named TLS, compression, and each cause of no reply."""

import socket
import sys
from pathlib import Path

import pytest

from lab_support import lab
from rpslab import LabError, load
from rpslab.measure.load.kinds import generator_name
from rpslab.measure.load.protocols import remark_on_protocol
from rpslab.measure.servers.custom import Command
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.traffic import Traffic
from rpslab.model.traffic_files import built_in_traffic
from rpslab.store.measurements import parse_output

NGINX = f"{Path(__file__).with_name('h2_server.sh')} {{host}} {{port}}"
PLAIN, TLS = f"{NGINX} 1", f"{NGINX} 1 {{cert}} {{key}}"
NAMED = f"{TLS} shop.example"
HTTP1 = f"{sys.executable} -m http.server -b {{host}} {{port}}"
GZIP = {"headers": {"Accept-Encoding": "gzip"}, "path": "/", "expect_body": "welcome"}
SMALL = Traffic(connections=4, duration=0.3, path="/small")


def listening(address, then="time.sleep(60)"):
    """A server of a few lines."""
    bind = f"s = socket.create_server({address})"
    return f"{sys.executable} -c 'import socket, time\n{bind}\n{then}'"


GREETS = listening(
    '("{host}", {port})',
    'while True:\n c, _ = s.accept(); c.send(b"SSH-2.0-x\\r\\n"); time.sleep(0.05); c.close()',
)


def measured(session, command, traffic, generator=""):
    arm = Arm("b", Command(command, False), [], traffic)
    sender = session.generator(generator or generator_name(traffic))
    with live_arm(session.target, arm, 8080) as live:
        sender.install(live.bed)
        (raw,) = run_trial(sender, [live])
        return parse_output(raw.files[raw.trial.outputs[0]]), raw.trial, remark_on_protocol(live)


@pytest.mark.parametrize(("command", "scheme"), [(PLAIN, "http"), (TLS, "https")], ids=["", "tls"])
@pytest.mark.parametrize("kind", built_in_traffic())
def test_http2_is_measured_under_each_traffic(session, command, scheme, kind):
    traffic = SMALL.under(built_in_traffic()[kind], Traffic(protocol="h2", scheme=scheme))
    few = Traffic(path="/small", connections=2, burst=min(traffic.burst, 20))
    traffic = traffic.under(few, Traffic(rate=100) if traffic.rate else None)
    if traffic.pause_ms:
        traffic = traffic.under(Traffic(pause_ms=100, duration=1))
    figures, trial, remark = measured(session, command, traffic)
    assert figures.requests > 0
    assert (sum(figures.errors.values()), trial.in_force["protocol"], remark) == (0, "HTTP/2", "")


def test_compare_finds_a_planted_option_in_a_duet(tmp_path):
    given = {"protocol": "h2", "path": "/", "expect_body": "welcome", "connections": 32}
    given |= {"headers": "Accept-Encoding: gzip", "setups": 2}
    words = [word for pair in given.items() for word in ("-p", *pair)]
    servers = ["--a", PLAIN, "--b", f"{NGINX} 9"]
    done = lab("compare", *servers, *words, "--profile", "smoke", "--data", tmp_path)
    (row,) = load(tmp_path).comparisons.itertuples()
    assert (row.protocol, row.method) == ("h2", "duet")
    assert row.ratio < 0.7
    assert "protocol HTTP/2" in " ".join(done.stdout.split())


@pytest.mark.parametrize("generator", ["wrk", "paced"])
def test_tls_is_named_by_the_host_header_and_http2_is_remarked_on(session, generator):
    traffic = SMALL.under(Traffic(scheme="https", headers={"host": "shop.example:443"}))
    figures, trial, remark = measured(session, NAMED, traffic, generator)
    assert figures.requests > 0
    assert trial.in_force["protocol"] == "HTTP/1.1"
    assert "shop.example" not in trial.model_dump_json(exclude={"server_command"})
    assert "also offers HTTP/2" in remark


def test_a_compressed_reply_is_checked_under_load(session):
    figures, trial, _ = measured(session, TLS, SMALL.under(Traffic(scheme="https", **GZIP)))
    assert trial.outputs == [".paced.txt"]
    assert sum(figures.errors.values()) == 0
    assert 0 < figures.bytes / figures.requests < 8000  # of 16,000


@pytest.mark.parametrize(
    ("command", "asked", "said"),
    [
        (PLAIN, {"rate": 10}, "speaks only HTTP/2. Add `-p protocol h2`"),
        (PLAIN, {}, "speaks only HTTP/2. Add `-p protocol h2`"),
        (HTTP1, {"protocol": "h2"}, "speaks HTTP/1.1, but not HTTP/2"),
        (TLS, {"protocol": "h2"}, "speaks TLS. Add `-p scheme https`"),
        (GREETS, {"rate": 10}, "does not speak HTTP: its answer begins 'SSH-2.0"),
        (NAMED, {"scheme": "https"}, "-p headers 'Host: NAME'"),
        (PLAIN, {"protocol": "h2", "path": "/old"}, r"redirects to https://shop.example/new\. "),
        (TLS, {"scheme": "https", "path": "/old"}, r"redirects to https://shop.example/new\. "),
        (PLAIN, GZIP | {"protocol": "h2", "expect_body": "goodbye"}, "without the text"),
        (TLS, GZIP | {"scheme": "https", "pipeline": 2}, "compressed with 'gzip'"),
        (listening('("::", {port}), family=socket.AF_INET6'), {}, "listens on IPv6 only"),
        ("false", {}, "In arm B, custom exited as it started"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value[-20:],
)
def test_the_true_cause_is_named(session, command, asked, said):
    with pytest.raises(LabError, match=said):
        measured(session, command, SMALL.under(Traffic(**asked)))


def test_the_time_to_start_is_a_parameter(tmp_path):
    words = ["run", "baseline", "--profile", "smoke", "--no-site", "--data", tmp_path]
    done = lab(*words, "--server-cmd", "sleep 60", "-p", "start_seconds", "0.5", check=False)
    assert "within 0.5 s. Allow longer with `-p start_seconds N`" in " ".join(done.stderr.split())


def test_a_port_that_is_open_outside_the_namespace_is_named(session):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        arm, port = Arm("a", Command("true", False), [], SMALL), outside.getsockname()[1]
        with (
            pytest.raises(LabError, match="is open outside it"),
            live_arm(session.target, arm, port),
        ):
            pass
