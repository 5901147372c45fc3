"""Services beside the server, TLS, secrets, and what `compare` says."""

import json
import os
import signal
import sys

import pytest

from lab_support import RPSLAB, everything_in, lab, processes_with, refusal, wait_for
from local.victims import Victim
from rpslab import load

BRIEF = ("--profile", "smoke", "-p", "setups", "1", "-p", "connections", "4")
BACK_END = f"{sys.executable} -m http.server -b 127.0.0.1 9000"
NGINX = """daemon off; pid nginx.pid; error_log stderr; events {}
http { access_log off; server { listen 8080 ssl; ssl_certificate cert.pem;
    ssl_certificate_key key.pem; location / { proxy_pass http://127.0.0.1:9000; } } }
"""


@pytest.fixture
def proxy(tmp_path):
    """nginx with TLS, as both of `compare`'s commands."""
    (tmp_path / "proxy.conf").write_text(NGINX)
    command = f"test -e {{cert}} && cp {tmp_path}/proxy.conf nginx.conf"
    command += ' && nginx -e stderr -p "$PWD" -c nginx.conf'
    return [
        "compare",
        "--a",
        command,
        "--b",
        command,
        *BRIEF,
        "-p",
        "path",
        "/",
        "--data",
        tmp_path,
    ]


def test_compare_explains_a_proxy_with_tls_and_keeps_no_secret(proxy, tmp_path):
    secret = "hunter2-planted"
    (tmp_path / "app.conf").write_text(f"password {secret}\nworkers 3\n")
    service = f'test "$TOKEN" = {secret} && {BACK_END}'
    more = ["-p", "scheme", "https", "-p", "secrets", "TOKEN", "--knob", "congestion=reno"]
    more += ["--keep", tmp_path / "app.conf", "--fail-below", "3", "--summary", tmp_path / "pr.md"]
    more += ["-p", "store_in_full", "true"]
    environment = os.environ | {"TOKEN": secret}
    done = lab(*proxy, "--service", service, *more, env=environment, check=False)
    assert done.returncode == 4, done.stderr  # a smoke run decides nothing
    for said in ("TLS TLSv1.", "congestion control reno", "share a back end", "moved most"):
        assert said in done.stdout
    assert (tmp_path / "pr.md").read_text().startswith("### rpslab: undecided")
    stored = everything_in(tmp_path / "runs")
    assert "password <secret>\nworkers 3" in stored
    assert secret not in stored
    trials = load(tmp_path).trials
    assert (trials.service_cpu_us > trials.cpu_us).all()
    assert json.loads(lab("results", "--json", "--data", tmp_path).stdout)[0]["gate"] == "undecided"


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--service", BACK_END], "speaks TLS. Add `-p scheme https`"),
        (["--service", "no-such-database"], "service no-such-database exited as it started"),
        (
            [
                "--a",
                "echo junk >cert.pem; cp {conf} nginx.conf; nginx -e stderr -p $PWD -c nginx.conf",
            ],
            "certificate",
        ),
        (
            ["--a", BACK_END.replace("127.0.0.1 9000", "{host} {port}"), "-p", "scheme", "https"],
            "no TLS",
        ),
        (["-p", "secrets", "not a name"], "Export the secret"),
        (["--knob", "vm.swappiness=1"], "Cannot set sysctl vm.swappiness=1"),
    ],
)
def test_a_mistake_gets_one_clear_line(proxy, tmp_path, more, said):
    more = [word.replace("{conf}", str(tmp_path / "proxy.conf")) for word in more]
    # With the articles' host, no note says what was copied from this one.
    (line,) = refusal(*proxy, *more, "-p", "start_from", "articles").splitlines()
    assert said in line


def test_a_service_that_dies_stops_the_run_with_its_log(proxy):
    dying = f"sh -c 'timeout 2.5 {BACK_END} 2>/dev/null; echo out of memory; exit 9'"
    said = refusal(*proxy, "--service", dying, "-p", "scheme", "https", "-p", "duration", "3")
    assert "with status 9" in said
    assert "out of memory" in said
    assert not processes_with("RPSLAB_STATE", os.environ["RPSLAB_STATE"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_no_service_outlives_its_run(proxy, tmp_path, number):
    words = [*proxy, "--service", BACK_END, "-p", "scheme", "https", "-p", "duration", "20"]
    victim = Victim(tmp_path, [*RPSLAB, *words])
    wait_for(lambda: any("-d 20s" in line for line in victim.ours().values()))
    assert any(line.startswith(BACK_END) for line in victim.ours().values())
    victim.process.send_signal(number)
    victim.process.communicate(timeout=120)
    lab("restore", env=victim.env)
    wait_for(lambda: not victim.ours(), 30)


@pytest.mark.rivals
def test_the_worked_chapter_runs_by_one_command(tmp_path):
    done = lab("run", "real-service", "--profile", "smoke", "--no-site", "--data", tmp_path)
    assert "whole-ladder" in done.stdout
    trials = load(tmp_path).trials.query("comparison == 'whole-ladder'")
    assert trials.valid.all()
    assert (trials.service_cpu_us > 0).all()
    assert not processes_with("RPSLAB_STATE", os.environ["RPSLAB_STATE"])
