"""Traffic by name and from a file."""

import pytest

from rpslab import LabError
from rpslab.chapters.expansion import expand
from rpslab.chapters.round import parse_round
from rpslab.measure.servers.custom import named_server
from rpslab.model.catalogue import catalogue
from rpslab.model.options import parse_options
from rpslab.model.traffic_files import built_in_traffic, read_traffic

FILE = 'delay_ms = 40\nloss_percent = 0.5\nrate = "70 %"\n'


def whole(**given):
    options = parse_options(given)
    return options.load.under(*options.traffics)


def test_the_catalogue_names_only_kinds_that_exist():
    assert {kind for each in catalogue().values() for kind in each.traffic} <= {*built_in_traffic()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "Mobile users.toml").write_text(FILE, encoding, newline="\r\n")
    found = whole(traffic=str(tmp_path / "Mobile users.toml"))
    assert (found.name, found.delay_ms, found.share) == ("mobile-users", 40, 0.7)
    assert found.usual_objective == "p99"


def test_a_parameter_wins_over_a_kind_but_large_replies_keep_their_path():
    found = whole(traffic="lossy", delay_ms=10, objective="cpu", path="/", large_path="/big")
    assert (found.delay_ms, found.loss_percent, found.objective) == (10, 1, "cpu")
    assert found.path == "{large}"
    assert whole(traffic="lossy", path="/page").path == "/page"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("delay = 40", "Did you mean delay_ms"),
        ("delay_ms = 9000", "Give 0 to 500"),
        ("rate = 'fast'", "a share of the peak such as 60%"),
        ("rate = 100\npause_ms = 5", "only one of rate, pause_ms and burst"),
        ("rate = 100\nobjective = 'rate'", "Use the objective p50, p99 or cpu"),
        ("objective = 'speed'", "Use rate, p50, p99, cpu"),
        ("burst = true", "the number of connections"),
        ("delay_ms: 40", "it is not TOML"),
    ],
)
def test_a_bad_file_is_refused_with_its_fix(tmp_path, text, said):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(LabError, match=said):
        read_traffic(str(tmp_path / "t.toml"))


def test_a_misspelt_kind_gets_a_suggestion():
    with pytest.raises(LabError, match="Did you mean internet"):
        read_traffic("intranet")


def test_a_round_under_other_traffic_is_not_stored_as_the_round_itself():
    round = parse_round({"name": "r", "knobs": [{"kind": "congestion", "value": "reno"}]})
    options = parse_options({"traffic": ["full-load", "lossy"]})
    found = {each.name: each.role for each in expand(round, [], named_server("jsond"), options)}
    assert found == {"r": "round", "r-under-lossy": "variant"}
