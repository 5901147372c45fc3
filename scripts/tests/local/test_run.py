"""The commands, end to end, with real namespaces, wrk and perf."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab_support import ROOT, everything_in, lab, refusal, results, small_lab
from rpslab import load
from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.store.runs import run_folders

BRIEF = ("--profile", "smoke", "-p", "setups", "1")
PYTHON_SERVER = f"{sys.executable} -m http.server --bind {{host}} {{port}}"


def papermill(folder, notebook, *parameters):
    program = Path(sys.executable).with_name("papermill")
    command = [program, ROOT / "notebooks" / notebook, "out.ipynb", *map(str, parameters)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


@pytest.mark.quick
def test_bare_papermill_measures_from_any_folder(tmp_path):
    given = ("-p", "target", "local", "-p", "profile", "smoke", "-p", "setups", 1)
    done = papermill(tmp_path, "04-netfilter.ipynb", *given, "-p", "data", tmp_path)
    assert done.returncode == 0, done.stderr
    (folder,) = run_folders(tmp_path)
    hooks = load(tmp_path).frames.query("function == 'nf_hook_slow'").set_index("arm").share
    # The last packets of one arm's turn may be handled in the other's.
    assert hooks["a"] > 5 * hooks.get("b", 0)
    assert (folder / "netfilter/netfilter/profile/a.svg").read_text().startswith("<svg")
    assert "Requests/sec" in (folder / "netfilter/netfilter/profile/a1.wrk.txt").read_text()
    assert "checksums match, 2 results" in lab("verify", "--data", tmp_path).stdout


def test_bare_papermill_refuses_a_misspelt_parameter_before_anything_runs(tmp_path):
    done = papermill(
        tmp_path, "04-netfilter.ipynb", "-p", "profle", "smoke", "-p", "data", tmp_path
    )
    assert done.returncode != 0
    assert "Did you mean profile?" in done.stderr
    assert run_folders(tmp_path) == []


def test_a_new_chapter_reaches_the_site_and_the_store_keeps_no_secret(tmp_path):
    folder = tmp_path / "home-of-someone" / "lab"
    lab("init", folder)
    for stored in run_folders(folder / "data"):
        assert not stored.exists(), "a new lab starts with no runs"
    lab("new", "autocorking", cwd=folder)
    secrets = ("-p", "headers", "Authorization: Bearer planted-token", "-p", "body", "planted-body")
    label = "<script>$(touch pwned)"
    home = {"HOME": str(folder.parent), "USER": "someone", "LOGNAME": "someone"}
    done = lab(
        *("run", "autocorking", *BRIEF, *secrets, "--label", label),
        cwd=folder,
        env=os.environ | home,
    )
    assert "inconclusive" in done.stdout
    assert str(folder / "site") in done.stdout
    assert "inconclusive" in (folder / "site/chapters/autocorking.html").read_text()
    assert "chapters/autocorking.html" in (folder / "site/index.html").read_text()
    assert "step-autocorking" in lab("plan", "all-together", cwd=folder).stdout
    assert results(folder / "data")["autocorking"]["label"] == label
    published = everything_in(folder / "data/runs", folder / "site")
    for secret in ("planted-token", "planted-body", "home-of-someone", "198.18.0.1", sys.prefix):
        assert secret not in published
    assert not list(tmp_path.rglob("pwned"))


def test_a_chapter_that_ends_python_does_not_lose_the_others(tmp_path):
    folder = small_lab(tmp_path / "a {lab}", "02-boot-parameters")
    ending = "import os; os._exit(0)"
    cells = [(kind, text.replace("lab.build()", ending)) for kind, text in new_chapter("broken")]
    write_notebook(folder / "notebooks/01-broken.ipynb", cells)
    assert "broken failed: it stopped Python" in refusal("run", *BRIEF, "--no-site", cwd=folder)
    assert results(folder / "data")["boot-parameters"]["verdict"] == "skipped"


def test_a_finding_and_its_page_come_before_the_next_chapter(tmp_path):
    folder = small_lab(tmp_path, "08-packet-socket")
    page = folder / "site/chapters/packet-socket.html"
    keep = f"import shutil; shutil.copy({str(page)!r}, {str(folder / 'early.html')!r}); 1 / 0"
    cells = [(kind, text.replace("lab.provision()", keep)) for kind, text in new_chapter("z")]
    write_notebook(folder / "notebooks/09-z.ipynb", cells)
    brief = ("-p", "setups", "1", "-p", "duration", "1")
    said = lab("run", *brief, cwd=folder, check=False).stderr
    assert said.index("packet socket: ") < said.index(f"Its page: {page}") < said.index("z  start")
    assert run_folders(folder / "data")[0].name in (folder / "early.html").read_text()


def test_a_failing_chapter_does_not_lose_the_others(tmp_path):
    folder = small_lab(tmp_path, "02-boot-parameters")
    cells = [(kind, text.replace("lab.build()", "1 / 0")) for kind, text in new_chapter("broken")]
    write_notebook(folder / "notebooks/01-broken.ipynb", cells)
    assert "broken failed: ZeroDivisionError in cell" in refusal(
        "run", *BRIEF, "--no-site", cwd=folder
    )
    assert results(folder / "data")["boot-parameters"]["verdict"] == "skipped"


def test_without_perf_it_measures_and_says_why_there_is_no_flame_graph(tmp_path):
    (tmp_path / "perf").write_text("#!/bin/sh\nexit 2\n")  # as Ubuntu's is, for another kernel
    (tmp_path / "apt-get").write_text("#!/bin/sh\nexit 1\n")  # or the lab would install another
    for program in ("perf", "apt-get"):
        (tmp_path / program).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    lab("run", "gro", *BRIEF, "--no-site", "--data", tmp_path, env=environment)
    assert results(tmp_path)["gro"]["b_rate"] > 0
    assert load(tmp_path).trials.profile_note.str.contains("Install linux-perf").any()


def test_compare_gives_b_over_a(tmp_path):
    slow = f"{PYTHON_SERVER} --directory {tmp_path}"
    subprocess.run(["make", "-sC", ROOT / "server", f"BUILD={tmp_path}/build"], check=True)
    (tmp_path / "json").write_text('{"message": "Hello, World!"}')
    fast = "build/jsond --bind {host} --port {port} --workers {workers}"
    arguments = ("--a", slow, "--b", fast, "--json", "-p", "connections", "4", "--data", ".")
    row = json.loads(lab("compare", *BRIEF, *arguments, cwd=tmp_path).stdout)
    assert (row["server"], row["verdict"]) == ("jsond", "inconclusive")
    assert row["ratio"] > 1


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (PYTHON_SERVER.replace("{host}", "127.0.0.1"), "Put {host} in its command"),
        ("echo no such flag; exit 3", "status 3. The end of its log:\n  no such flag"),
        (PYTHON_SERVER, "status 404, not 200"),
    ],
)
def test_a_wrong_server_gets_a_clear_error_and_leaves_no_run(tmp_path, command, said):
    assert said in refusal("compare", "--a", command, "--b", command, "--data", tmp_path)
    assert run_folders(tmp_path) == []


@pytest.mark.quick
def test_plan_shows_changes_and_risks_and_doctor_shows_what_can_run():
    planned = lab("plan", "netfilter", "sysctls").stdout
    assert "netfilter: docker -> none (namespace)" in planned
    assert "Risk: It removes the host's firewall" in planned
    assert "vm.swappiness: left out" in planned
    rows = {line.split()[0]: line for line in lab("doctor").stdout.splitlines() if line.strip()}
    assert "yes" in rows["netfilter"]
    assert "needs a reboot" in rows["boot-parameters"]


@pytest.mark.quick
def test_doctor_on_a_bare_machine_says_what_to_install(tmp_path):
    (tmp_path / "gcc").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "gcc").chmod(0o755)
    done = lab("doctor", check=False, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 1
    assert "libc6-dev" in done.stdout
    assert "The other checks need gcc" in done.stderr


@pytest.mark.quick
def test_a_wrong_chapter_or_parameter_is_refused():
    assert "Did you mean netfilter?" in refusal("run", "netfliter")
    assert "Did you mean duration?" in refusal("run", "-p", "duraton", "1")
    assert "There is no run" in refusal("run", "--resume", "run-nothing")
    assert "Begin it with /" in refusal("run", "-p", "path", "json")
    assert "in capitals" in refusal("run", "-p", "method", "get")
    assert "nothing called 'nonsense'" in refusal("run", "-p", "consent", "nonsense")
    assert "Only the articles chapter" in refusal("run", "gro", "--server", "all")
