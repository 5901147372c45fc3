"""No load goes to a running server until its owner has seen what it is, and agreed."""

import pytest

from rpslab import Chapter, LabError
from rpslab.cli.asking import agree_to_load
from rpslab.model.options import parse_options

RUNNING = {"target": "ssh", "server_host": "web", "client_hosts": "load", "url": "http://web/"}


@pytest.mark.parametrize(
    ("parameter", "name", "text"),
    [
        ("requests", "mix.txt", "9 GET /\n1 DELETE /42\n"),
        ("traffic", "mine.toml", 'method = "DELETE"\n'),
    ],
)
def test_the_question_shows_every_method(tmp_path, capsys, parameter, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(LabError, match="No load was sent"):
        agree_to_load(parse_options(RUNNING | {parameter: str(tmp_path / name)}), yes=False)
    assert "Target:  DELETE http://web/" in capsys.readouterr().err


@pytest.mark.parametrize("more", [{}, {"run": "run-mine"}])
def test_a_notebook_by_itself_refuses_a_url(tmp_path, more):
    with pytest.raises(LabError, match="cannot ask"):
        Chapter("netfilter", RUNNING | more | {"data": str(tmp_path)})
