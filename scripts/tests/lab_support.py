"""Running the real command, and looking for what it left behind."""

import gzip
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parents[2]
RPSLAB = [sys.executable, "-P", "-m", "rpslab"]
PATIENCE = 900  # seconds
WARM = multiprocessing.get_context("forkserver")
WARM.set_forkserver_preload([f"rpslab.cli.{name}" for name in ("run", "tune", "compare", "check")])


def _command_in_fork(words, folder, environment, stdout, stderr):
    from rpslab.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate((os.devnull, stdout, stderr)):
        os.dup2(os.open(path, os.O_RDWR), number)
    sys.argv = ["rpslab", *words]
    main()


def _forked(words, cwd="."):
    """A process of its own, as a user's command is, but forked with the slow imports done."""
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        given = (words, Path(cwd).absolute(), dict(os.environ), stdout.name, stderr.name)
        process = WARM.Process(target=_command_in_fork, args=given)
        process.start()
        try:
            process.join(PATIENCE)
            assert process.exitcode is not None, f"{words} did not end"
        finally:
            process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, stdout.read(), stderr.read())


def lab(*words, check=True, **how):
    """`how` is for subprocess.run. Anything but `cwd` may act at start-up, so it starts afresh."""
    words = list(map(str, words))
    if how.keys() <= {"cwd"}:
        done = _forked(words, **how)
    else:
        usual = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        done = subprocess.run([*RPSLAB, *words], timeout=PATIENCE, **usual, **how)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def refusal(*words, **how):
    done = lab(*words, check=False, **how)
    assert done.returncode != 0, done.stdout
    return done.stderr


def results(data):
    rows = json.loads(lab("results", "--json", "--data", data).stdout)
    return {row["comparison"]: row for row in rows}


def small_lab(folder, *notebooks):
    """A lab of its own, with only these chapters and a manual of one page."""
    for name in ("server/src", "server/paced", "server/bench", "docs/assets", "data/published"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "notebooks").mkdir()
    for name in ("mkdocs.yml", "server/Makefile", *(f"notebooks/{n}.ipynb" for n in notebooks)):
        shutil.copy(ROOT / name, folder / name)
    return folder


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def processes_with(variable, value):
    """Command lines by pid, of the processes that inherited this from their environment."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"{variable}={value}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        except OSError:
            pass  # it has just ended
    found.pop(os.getpid(), None)
    # The tests' own fork server is no leftover.
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return {
        pid: line
        for pid, line in found.items()
        if not (str(pid) in children and "from multiprocessing." in line)
    }


def everything_in(*folders):
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    contents = (
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in paths
    )
    return b"\n".join(contents).decode(errors="replace")
