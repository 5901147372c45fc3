"""A parameter with no effect, or a result with nowhere to go, is refused before any measuring."""

import pytest
from click.testing import CliRunner

from rpslab import LabError
from rpslab.chapters.chapter import Chapter
from rpslab.cli import lab, measuring, shared
from rpslab.model.options import parse_options

COMPARE = "compare --a one --b two"


@pytest.fixture
def refused(monkeypatch, tmp_path):
    monkeypatch.setattr(shared, "prepare_this_machine", lambda *_: pytest.fail("it went ahead"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("1 GET /\n")

    def said(command):
        error = CliRunner().invoke(lab, command.format(here=tmp_path).split()).exception
        assert isinstance(error, LabError), error
        return str(error)

    return said


@pytest.mark.parametrize("command", ["run", "tune", "plan", COMPARE])
@pytest.mark.parametrize(
    "idle",
    [
        "--address 127.0.0.1",
        "--client-host localhost",
        "--target local --server-host localhost",
        "--target local --hosts file",
        "-p requests file -p path /other",
        "-p article both",
    ],
)
def test_every_command_refuses_what_it_would_ignore(refused, command, idle):
    assert "would have no effect" in refused(f"{command} {idle}")


@pytest.mark.parametrize(
    "command",
    [
        "run gro -p tune_from file",
        "plan gro -p guard_p99 20",
        "run -p fail_below 3",
        "run --server-type c7g.large",
        "tune --instances 1",
        "run --no-site --site-dir out",
        f"{COMPARE} -p server nginx",
        f"{COMPARE} -p tune_rounds true",
    ],
)
def test_what_is_for_another_command_is_refused(refused, command):
    assert "would have no effect" in refused(command)


def test_a_notebook_refuses_them_too():
    with pytest.raises(LabError, match="address would have no effect"):
        Chapter("gro", {"address": "127.0.0.1"})
    with pytest.raises(LabError, match="tune_rounds would have no effect"):
        Chapter("gro", {"tune_rounds": True}).measure({"name": "gro"})


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("tune --no-site --out file/below", "--out"),
        ("tune --no-site --force --out file", "--out"),
        ("tune --site-dir {here}", "--site-dir"),
        ("run --site-dir {here}/file/below", "--site-dir"),
        ("run --data file", "--data"),
        (f"{COMPARE} --data file", "--data"),
    ],
)
def test_an_output_is_checked_first(refused, command, flag):
    assert flag in refused(command)


def test_the_way_to_resume_repeats_no_secret(monkeypatch):
    monkeypatch.setattr("sys.argv", ["lab", "run", "--server-cmd", "app hunter2"])
    said = measuring.how_to_go_on(parse_options({"run": "run-1", "server_cmd": "app hunter2"}))
    assert "--resume run-1" in said
    assert "hunter2" not in said
