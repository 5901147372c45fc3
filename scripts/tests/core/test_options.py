import pytest

from rpslab import LabError
from rpslab.chapters.parameters import notebook_options
from rpslab.measure.servers.custom import anchored
from rpslab.model.options import parse_options


@pytest.mark.parametrize("value", ["false", "False", "no", "0", 0, False])
def test_false_means_false(value):
    assert parse_options({"variants": value}).variants is False


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"conections": 4}, "Did you mean connections"),
        ({"connections": "many"}, "connections cannot be 'many'"),
        ({"connections": True}, "whole number"),
        ({"connections": 0}, "greater than or equal to 1"),
        ({"duration": 1.5}, "duration cannot be 1.5"),
        ({"profile": "fast"}, "'smoke', 'quick' or 'full'"),
        ({"variants": "perhaps"}, "boolean"),
        ({"run": "../elsewhere"}, "run cannot be"),
        ({"path": "/a b"}, "path cannot be"),
        ({"server": "nginx", "server_cmd": "x"}, "only one of"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(given, said):
    with pytest.raises(LabError, match=said):
        parse_options(given)


def test_a_bad_header_is_not_repeated():
    with pytest.raises(LabError, match="Header 2") as refused:
        parse_options({"headers": "A: b\nBearer hunter2"})
    assert "hunter2" not in str(refused.value)


def test_pasted_headers_read_like_clean_ones():
    pasted = parse_options({"headers": "  X-One:1 \r\n\r\nX-Two:  a: b\r\n"})
    assert pasted.load.headers == {"X-One": "1", "X-Two": "a: b"}


def test_only_injected_names_count_as_misspelt():
    namespace = {"In": ["profile = 'quick'", "scratch = 1"], "profile": "smoke", "scratch": 1}
    assert notebook_options(namespace).profile == "smoke"
    namespace |= {"In": ['# Parameters\nprofle = "smoke"\n'], "profle": "smoke"}
    with pytest.raises(LabError, match="Did you mean profile"):
        notebook_options(namespace)


def test_consent_to_all_is_not_consent_to_reboot():
    options = parse_options({"consent": "all"})
    assert options.consents_to("netfilter")
    assert not options.consents_to("reboot")


def test_relative_paths_in_a_command_count_from_where_it_was_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").touch()
    (tmp_path / "serve").mkdir()
    once = anchored("python3 app.py serve --root / --url a/b {port}")
    assert once == f"python3 {tmp_path}/app.py serve --root / --url a/b {{port}}"
    assert anchored(once) == once
