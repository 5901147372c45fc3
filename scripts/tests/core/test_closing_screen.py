"""How the default run ends."""

from lab_support import ROOT
from rpslab.chapters.catalog import read_catalog
from rpslab.cli.measuring import Measured
from rpslab.cli.output import print_advice
from rpslab.cli.run import _report
from rpslab.model.options import Options

DEFAULT_RUN = "run-20261227-062353-4d12"


def test_the_default_run_ends_with_one_screen_and_the_advice_comes_first(capsys):
    _report(Measured(Options(data=str(ROOT / "data"), run=DEFAULT_RUN)), read_catalog())
    lines = capsys.readouterr().out.strip().splitlines()
    assert lines[0].startswith("Advice for Intel Ice Lake, 2 vCPUs: ")
    assert len(lines) <= 35
    assert max(map(len, lines)) <= 80
    assert any(line.startswith("Removing the firewall's rules") and "+" in line for line in lines)
    assert lines[-1].endswith(f"scripts/lab results {DEFAULT_RUN}")


def test_an_invalid_tuning_is_named_without_its_figure(capsys):
    row = {"run": "r", "machine": "m", "role": "round", "verdict": "invalid", "warning": ""}
    rows = [row | {"chapter": "gro", "ratio": 0.5}, row | {"chapter": "qdisc", "ratio": None}]
    print_advice("None.", rows, {})
    said = capsys.readouterr().out
    assert "No figure, since trials went wrong: gro, qdisc." in said
    assert "%" not in said and "Not measured" not in said
