import csv
import re
from urllib.parse import unquote

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from made_up_runs import NETFILTER, MadeUpRun
from rpslab import load
from rpslab.analysis.edits import edited
from rpslab.analysis.verdicts import judge_run
from rpslab.chapters.by_hand import by_hand_view, scripts
from rpslab.chapters.catalog import find_chapter, read_catalog
from rpslab.chapters.round import Published, parse_round
from rpslab.errors import LabError
from rpslab.store.records import Costs, Plan
from rpslab.views import Findings, flame, published_steps

ROUND = parse_round(NETFILTER)


def figures(view):
    return [part.figure for part in view.parts if part.figure]


def test_with_no_run_the_published_gain_is_all_that_is_claimed():
    found = Findings(None, ROUND)
    assert str(found.headline()) == "Not measured yet. Richards published +21.8% on Intel Skylake."
    assert "measured:" not in str(found.chart())
    assert not figures(found.flame_graph() + found.explain())


@pytest.mark.parametrize(
    ("ratio", "plan", "said"),
    [
        (1.25, {}, "made our test server 25% faster on Test, 4 CPUs."),
        (0.9, {}, "made our test server 10% slower"),
        (1.0, {}, "on Test, 4 CPUs. If there is a gain, it is under 1.2%."),
        (
            1.25,
            {"jitter": [1, 1.01]},
            "Inconclusive. The reason, on Test, 4 CPUs: only 2 of the 6",
        ),
        (
            1,
            {"not_run": "skipped", "reason": "no nft"},
            "here. The reason, on Test, 4 CPUs: no nft.",
        ),
    ],
)
def test_the_headline_follows_the_verdict(tmp_path, ratio, plan, said):
    found = Findings(MadeUpRun(tmp_path).compare("netfilter", ratio=ratio, **plan).run, ROUND)
    assert said in str(found.headline())
    assert str(found.chart() + found.flame_graph() + found.explain()).count(said) == 1


def test_a_baseline_that_is_not_stock_is_named(tmp_path):
    run = MadeUpRun(tmp_path).compare("netfilter", ratio=1.25).run
    slowed = parse_round(NETFILTER | {"baseline": "a slowed build"})
    assert "That is against a slowed build." in str(Findings(run, slowed).headline())


def test_among_several_comparisons_one_that_may_be_chance_is_not_claimed(tmp_path):
    made = MadeUpRun(tmp_path).compare("netfilter", "clear", 1.25, role="variant")
    made.compare("netfilter", "slight", 1.014, role="variant")
    made.compare("netfilter", "idle", 1, role="variant")
    said = str(Findings(made.run, ROUND).headline())
    assert said.startswith("1 of 3 changes made a clear difference")
    assert "clear made it 25% faster" in said
    assert "slight" not in said


def test_a_smoke_run_claims_nothing(tmp_path):
    run = MadeUpRun(tmp_path, profile="smoke").compare("netfilter", ratio=1.25).run
    assert str(Findings(run, ROUND).headline()).startswith("Smoke run only.")
    assert "faster" not in str(Findings(run, ROUND).headline())


def test_only_an_edit_to_what_is_measured_is_pointed_out(tmp_path):
    run = MadeUpRun(tmp_path).compare("netfilter").run
    reworded = parse_round(NETFILTER | {"risk": "Some."})
    changed = parse_round(NETFILTER | {"knobs": [{"kind": "netfilter", "value": "empty"}]})
    assert "edited since" not in str(Findings(run, reworded).chart())
    assert "edited since" in str(Findings(run, changed).chart())


def test_rewording_a_variant_is_no_edit(tmp_path):
    def declared(**variant):
        return parse_round(NETFILTER | {"variants": {"part": variant}})

    run = MadeUpRun(tmp_path).compare("netfilter").run
    plan = run.experiments()[0].plan
    plan = Plan.model_validate(plan.model_dump() | {"round": declared().model_dump()})
    assert not edited(declared(change="In other words"), plan)
    assert edited(declared(setups=3), plan)


def test_each_row_of_a_csv_has_its_own_origin(tmp_path):
    html = Findings(MadeUpRun(tmp_path).compare("netfilter", ratio=1.25).run, ROUND).chart().html
    link = BeautifulSoup(html, "html.parser").select_one("a[download]")["href"]
    origins = [
        row["Origin"] for row in csv.DictReader(unquote(link).partition(",")[2].splitlines())
    ]
    assert [re.findall("measured|published", each) for each in origins] == [
        ["measured"],
        ["published"],
    ]


def test_a_failed_control_is_announced_in_other_chapters(tmp_path):
    made = MadeUpRun(tmp_path).compare("netfilter").compare("baseline", "a-a", 1.1, role="a-a")
    assert "A/A control" in str(Findings(made.run, ROUND).chart())


def test_a_harm_stays_in_the_headline_when_a_later_run_did_not_look_for_it(tmp_path):
    first = MadeUpRun(tmp_path, 1).compare("netfilter", ratio=1.1)
    first.compare("all-together", "step-netfilter", 0.8, role="step", subject="netfilter")
    later = MadeUpRun(tmp_path, 2).compare("netfilter", ratio=1.1).run
    said = Findings(later, ROUND).headline()
    assert "But added on top of the other tunings, it made the server 20% slower" in str(said)
    assert f"runs/{first.run.id}.md" in said.html


@pytest.mark.parametrize(("ratio", "in_headline"), [(0.98, False), (0.96, True)])
def test_a_loss_under_three_percent_stays_out_of_the_headline(tmp_path, ratio, in_headline):
    made = MadeUpRun(tmp_path).compare("netfilter", ratio=1.1)
    made.compare("all-together", "step-netfilter", ratio, role="step", subject="netfilter")
    assert "slower" in {result.verdict for result in judge_run(made.run)}
    assert ("slower" in str(Findings(made.run, ROUND).headline())) == in_headline


def test_a_removed_setting_is_among_what_changed(tmp_path):
    had = [{"kind": "sysctl", "name": "net.ipv4.tcp_sack", "value": "0"}]
    run = MadeUpRun(tmp_path).compare("netfilter", a_knobs=had).run
    assert "tcp_sack: 0 → default" in str(Findings(run, ROUND).conditions())


def test_by_hand_restarts_the_server_last_and_keeps_the_old_boot_arguments():
    def steps(name):
        return scripts(name, find_chapter(read_catalog(), name).round.knobs)

    undo = steps("audit-seccomp")[2]  # the audit rule counts when a process starts
    assert undo.index("start the server") > undo.rindex("auditctl")
    save, _, undo = steps("boot-parameters")
    assert "/proc/cmdline" in save
    assert "Put back" in undo.splitlines()[-1]


def test_by_hand_keeps_the_veth_timer_from_a_real_host():
    text = str(by_hand_view(find_chapter(read_catalog(), "interrupts").round))
    real, veth = text.split("On a veth pair with")
    assert "gro_flush_timeout" in veth
    assert "gro_flush_timeout" not in real
    assert "ethtool -C" in real


def test_a_prediction_from_the_hosts_prices_stands_beside_the_measurement(tmp_path):
    made = MadeUpRun(tmp_path).compare("netfilter", ratio=1.25)
    assert "not measure" in str(Findings(made.run, ROUND).check({"prices": float("nan")}))
    made.writer.add("hosts/costs.json", Costs(syscall_ns=100))
    found = Findings(made.run, ROUND)
    assert found.host.syscall_ns == 100
    assert "+24.0%. That fits the measurement." in str(found.check({"prices": 1.24}))
    assert "too low.\nCaches." in str(found.check({"prices": 1.1}, leaves_out="Caches."))
    assert "Caches." not in str(found.check({"prices": 1.24}, leaves_out="Caches."))


def test_profiles_are_compared_in_time_per_request(tmp_path):
    found = Findings(MadeUpRun(tmp_path).compare("netfilter", ratio=1.25).run, ROUND)
    assert "nf_hook_slow | 25.0% | 0.0%" in str(found.flame_graph())
    # 250 samples at 1,000 a second, over 100,000 requests
    assert "ipt_do_table | Before | 2,500" in str(found.explain())
    with pytest.raises(LabError, match="Use netfilter"):
        found.flame_graph("netfliter")


def _stacks(a, b, b_ns=1):
    rows = [("a", stack, n, n) for stack, n in a.items()]
    rows += [("b", stack, n, n * b_ns) for stack, n in b.items()]
    return pd.DataFrame(rows, columns=["arm", "stack", "samples", "ns_per_request"])


def test_a_function_whose_callers_changed_is_not_a_difference():
    stacks = _stacks({"main;send;tcp": 900}, {"main;ring;tcp": 900})
    moves = {name: move for name, (_, _, move) in flame.changes(stacks, 1).items()}
    assert moves == {"main": 0, "tcp": 0, "send": -1, "ring": 1}


def test_drift_that_moves_every_function_does_not_hide_the_one_that_left():
    steady = {f"main;f{n}": 100 * n for n in range(1, 13)}
    stacks = _stacks(steady | {"main;gone": 50}, steady, b_ns=0.7)
    assert flame.drift(stacks) == pytest.approx(0.7)
    assert [name for name, (*_, move) in flame.changes(stacks, 0.7).items() if move] == ["gone"]


def test_the_waterfall_multiplies_steps(tmp_path):
    made = MadeUpRun(tmp_path).compare("all-together", "step-z", 1.5, role="step", subject="z")
    made.compare("all-together", "step-b", role="step", subject="b", not_run="skipped")
    made.compare("all-together", "step-a", 1.2, role="step", subject="a")
    [ours] = figures(Findings(made.run, parse_round({"name": "all-together"})).waterfall())
    [bars] = ours["data"]
    assert bars["y"] == ["z", "b", "a"]
    assert bars["base"] == pytest.approx([1, 1.5, 1.5], abs=0.001)
    assert bars["text"] == ["+50.0%", "no figure", "+20.0%"]


def test_feis_gains_are_steps_and_not_the_totals_that_he_prints():
    def gains(number):
        return [round((r - 1) * 100, 1) for r in published_steps(Published(fei=number)).ratio]

    assert gains(5) == [0.2, 0.0]
    assert gains(7) == [15.9, 4.1]  # the kernel alone, against the baseline


def test_a_chapter_shows_the_newest_real_run_of_each_kind(tmp_path):
    def shown(number, jitter=(1, 1.01) * 3, **kind):
        MadeUpRun(tmp_path, number, **kind).compare("netfilter", jitter=jitter)
        return [int(run.id.split("-")[2]) for run in load(tmp_path).showing("netfilter")]

    assert shown(1, profile="smoke") == [1]
    assert shown(2) == [2]
    assert shown(3) == [3]
    assert shown(4, profile="smoke") == [3]
    assert shown(5, server="nginx") == [3, 5]
    assert shown(6, host={"emulated": True}) == [3, 5]
    assert shown(7, jitter=[1, 1]) == [3, 5]  # unfinished
    assert shown(8, host={"kernel": "7.0"}) == [8, 3, 5]


def test_the_ladders_comparisons_go_by_their_chapters_titles():
    found = Findings(None, parse_round({"name": "all-together", "climb": True}))
    title = find_chapter(read_catalog(), "gro").title
    assert found.in_words("step-gro") == title
    assert found.in_words("without-gro") == f"All but: {title}"


@pytest.mark.parametrize("climb", [True, False])
def test_only_the_ladder_says_that_its_rows_build_on_each_other(tmp_path, climb):
    for number, kernel in enumerate(["6.1", "7.0"], 1):
        made = MadeUpRun(tmp_path, number, host={"kernel": kernel})
        made.compare("all-together", "step-gro", 1.1, role="step", subject="gro")
    chapter = parse_round({"name": "all-together", "climb": climb})
    shown = Findings(made.run, chapter).conditions()
    assert figures(shown)
    assert ("once the earlier tunings are on" in str(shown)) == climb
