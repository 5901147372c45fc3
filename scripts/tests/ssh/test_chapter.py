"""Whole chapters over SSH, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.root import lab_root
from ssh.sshd_hosts import ADDRESSES

BIN = Path(sys.executable).parent
SMALL = {"profile": "smoke", "connections": "9"}
# It changes only the server's namespace: these hosts share this machine's kernel.
AUTOCORKING = "/proc/sys/net/ipv4/tcp_autocorking"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A lab whose one chapter is the one that `new` writes."""
    root = tmp_path / "lab"
    (root / "notebooks").mkdir(parents=True)
    (root / "mkdocs.yml").touch()
    (root / "data").mkdir()
    for shared in ("server", "data/published"):
        (root / shared).symlink_to(lab_root() / shared)
    write_notebook(root / "notebooks/50-corking.ipynb", new_chapter("corking"))
    monkeypatch.setenv("RPSLAB_ROOT", str(root))
    return root


def call(program, *words):
    done = subprocess.run([BIN / program, *words], text=True, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def as_parameters(values):
    return [word for name, value in values.items() for word in ("-p", name, value)]


def test_a_chapter_runs_through_papermill_with_two_clients(hosts, lab):
    given = as_parameters(SMALL | {"target": "ssh", "hosts": hosts.file})
    call("papermill", lab / "notebooks/50-corking.ipynb", lab / "out.ipynb", *given)

    call("rpslab", "verify")
    (run,) = (lab / "data/runs").iterdir()
    (row,) = json.loads(call("rpslab", "results", "--json"))
    assert (row["comparison"], row["verdict"]) == ("corking", "inconclusive")
    assert sorted(path.stem for path in run.glob("hosts/*")) == ["client-1", "client-2", "server"]

    setup = run / "corking/corking/setup-01"
    trials = json.loads((setup / "trials.json").read_text())["trials"]
    read_back = {(t["arm"], t["knobs"]["sysctl net.ipv4.tcp_autocorking"]) for t in trials}
    assert read_back == {("a", "1"), ("b", "0")}
    outputs = [(setup / name).read_text() for name in trials[0]["outputs"]]
    assert "and 5 connections" in outputs[0]
    assert "and 4 connections" in outputs[1]

    stored = "".join(p.read_text(errors="ignore") for p in run.rglob("*") if p.is_file())
    assert [word for word in (*ADDRESSES, *ADDRESSES.values()) if word in stored] == []
    assert hosts.run("bench-server", f"cat {AUTOCORKING}") == "1"
    assert [hosts.leftovers(name) for name in ADDRESSES] == [[], [], []]


def test_a_server_folder_is_copied_built_and_measured(hosts, lab):
    folder = lab / "my server"
    folder.mkdir()
    (folder / "reply.txt").write_text('{"message":"Hello, World!"}')
    (folder / "server.toml").write_text(
        'build = "mkdir site && cp reply.txt site/json"\n'
        f'start = "{sys.executable} -m http.server -b {{host}} -d {{dir}}/site {{port}}"\n'
    )
    flags = ["--hosts", hosts.file, "--server-dir", folder, "--no-site"]
    call("rpslab", "run", "corking", *flags, *as_parameters(SMALL | {"connections": "2"}))

    (row,) = json.loads(call("rpslab", "results", "--json"))
    assert row["server"] == "my-server"
    assert row["ratio"] > 0
    assert not (folder / "site/json").exists()
    assert hosts.run("bench-server", "cat /var/tmp/rpslab-0/my-server-*/site/json").startswith("{")
    assert hosts.leftovers("bench-server") == []
