"""From rounds to experiments, and from those to a schedule. No machine is involved."""

import pytest

from lab_support import ROOT
from rpslab.chapters.catalog import read_catalog
from rpslab.chapters.expansion import expand
from rpslab.chapters.round import parse_round
from rpslab.measure.duration import work_of
from rpslab.measure.planning import Planner
from rpslab.measure.schedule import cold_arms, schedule
from rpslab.measure.servers.custom import named_server
from rpslab.model.options import Options

ROUNDS = {entry.name: entry.round for entry in read_catalog(ROOT) if entry.round}
JSOND = named_server("jsond")


def experiments(round, variants=True):
    return {
        each.name: each
        for each in expand(round, list(ROUNDS.values()), JSOND, Options(variants=variants))
    }


def settings_of_arms(chapter, name):
    return [arm.settings for arm in experiments(ROUNDS[chapter])[name].arms]


def test_both_arms_have_what_a_round_needs():
    a, b = settings_of_arms("interrupts", "interrupts")
    assert a == ROUNDS["locality"].knobs
    assert b == ROUNDS["locality"].knobs + ROUNDS["interrupts"].knobs


def test_leaving_a_round_out_also_drops_those_that_need_it():
    a, b = settings_of_arms("all-together", "without-locality")
    assert set(a) - set(b) == {*ROUNDS["locality"].knobs, *ROUNDS["interrupts"].knobs}


def test_a_tuned_variant_has_the_whole_ladder_in_both_arms():
    a, b = settings_of_arms("custom-kernel", "general-tuned")
    assert set(a) == {knob for r in ROUNDS.values() if r.ladder for knob in r.knobs}
    assert [str(knob.value) for knob in set(b) - set(a)] == ["general"]


def planned(literal, **options):
    options = Options(**options)
    round = parse_round({"name": "mine", **literal})
    return Planner(options, JSOND).plans(list(experiments(round).values())), options


def started(literal, **options):
    """For each batch and each of its trials, the arms that are started for it."""
    plans, options = planned(literal, setups=2, **options)
    return [
        ["".join(arm.name for arm in cold) for _, _, cold in cold_arms(batch)]
        for batch in schedule(plans, options.profile)
    ]


FLAG = {"kind": "server-flag", "name": "pin", "value": "on"}
POINTS = {"p": {}, "q": {"load": {"connections": 4}}, "r": {"flags": {"workers": 2}}}


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ({"controls": {"same": {}}}, [["ab"], ["ba"]]),
        (
            {"controls": {"same": {"method": "interleaved"}}},
            [[x, y, "", x] for x, y in ("ab", "ba")],
        ),
        (
            {"brief": True, "variants": {"x": {"knobs": [FLAG]}, "y": {"knobs": [FLAG]}}},
            [["ab", ""], ["ba", ""]],
        ),
        ({"sweeps": {"s": {"points": POINTS}}}, [["p", "", "r"], ["r", "q", ""]]),
    ],
)
def test_going_first_favours_no_arm_and_only_like_arms_share_a_server(literal, expected):
    assert started(literal) == expected


def test_a_quote_counts_reboots_only_with_consent():
    boot = {"knobs": [{"kind": "boot", "name": "mitigations", "value": "off"}]}
    assert work_of(*planned(boot, target="aws")).seconds() == 0
    # One for each set-up, then into arm B alone, and back.
    assert work_of(*planned(boot, target="aws", consent="reboot")).reboots == 6 + 2
