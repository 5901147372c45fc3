"""A command imports only what it uses. Modules are counted, since times vary."""

import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from lab_support import lab as run_lab
from rpslab.cli import lab


def imported_by(*arguments):
    command = [sys.executable, "-P", "-X", "importtime", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_the_list_of_commands_imports_no_library_but_click():
    modules = imported_by("-m", "rpslab", "--help")
    assert "click" in modules
    assert not modules & {"pandas", "numpy", "pydantic", "papermill", "boto3"}


def test_the_list_of_commands_is_what_click_would_print(monkeypatch):
    ours = CliRunner().invoke(lab, ["--help"]).output
    monkeypatch.setattr(type(lab), "format_commands", click.Group.format_commands)
    assert CliRunner().invoke(lab, ["--help"]).output == ours
    assert "Run chapters" in ours


def test_reading_notebooks_builds_no_grammar():
    modules = imported_by("-m", "rpslab", "check", "--help")
    assert "jsonschema" in modules
    assert "lark" not in modules


@pytest.mark.parametrize("words", [["--version"], ["run", "--no-such-flag"], ["results", "none"]])
def test_the_forked_command_of_these_tests_behaves_as_a_fresh_one(words):
    forked, fresh = (run_lab(*words, check=False, **how) for how in ({}, {"env": None}))
    assert forked.stdout + forked.stderr
    assert forked.returncode == fresh.returncode
    assert (forked.stdout, forked.stderr) == (fresh.stdout, fresh.stderr)
