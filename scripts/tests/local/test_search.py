"""A search's decisions, on trials with made-up figures. Its plans and files are real."""

import math
import random
from itertools import combinations

import pytest

from lab_support import lab
from made_up_runs import trial_files
from rpslab import load
from rpslab.analysis.advice import advice_from_search
from rpslab.experiments import loop
from rpslab.exporting.annotated import annotated
from rpslab.notebook.catalog import all_rounds
from rpslab.options import parse_options
from rpslab.rounds import Round
from rpslab.search.reading import read_candidates, tuning_files
from rpslab.search.search import search
from rpslab.servers.others import choose_server

SERVER = "app"


def words_for(arm):
    on = [each for each in arm.settings if each.value != "0"]
    return {word for each in on for word in (each.name or each.value, f"{each.name}={each.value}")}


@pytest.fixture
def searched(bench, monkeypatch):
    """`worth` gives an arm's rate over stock's, from what it has and its load.
    `masking` is an option, and another that it switches off."""

    def run(worth, options=(), tail=lambda has: 1, masking=("", ""), check_noise=0.01, **given):
        noise = random.Random(1)

        def play(bench, boot, sitting):
            folders = {}
            for take in sitting:
                arms = {arm.name: arm for turn in take.turns for arm in turn.arms}
                has = {n: words_for(a) for n, a in arms.items()}
                spread = check_noise if take.planned.plan.role == "check" else 0.01
                masked = {
                    n: {s.key: "off" for s in a.settings if s.name == masking[1]}
                    if {*masking} <= has[n]
                    else {}
                    for n, a in arms.items()
                }
                rates = {
                    n: 1e5 * worth(has[n], a.load) * math.exp(noise.gauss(0, spread))
                    for n, a in arms.items()
                }
                seconds = take.planned.plan.a.load.duration * (1 + (take.name == "profile"))
                p99 = {n: round(900 * tail(has[n]) * math.exp(noise.gauss(0, 0.01))) for n in arms}
                folders[take.folder] = trial_files(rates, None, seconds, p99, masked)
            return folders

        monkeypatch.setattr(loop, "_play", play)
        if options:
            given["server_cmd"] = " ".join([SERVER, *(f"{name}={{{name}}}" for name in options)])
            given["tune_try"] = "\n".join(f"{name}=0,1" for name in options)
        bench.options = parse_options(
            bench.options.changed() | {"profile": "quick", "duet": True} | given
        )
        bench.server = choose_server(bench.options)
        monkeypatch.setattr(bench, "check_server", lambda *_: None)
        monkeypatch.setattr(bench, "must_drain", lambda _: False)
        monkeypatch.setattr("rpslab.experiments.provenance.price_host", lambda *_: "{}")
        monkeypatch.setattr("rpslab.experiments.provenance._digests", lambda *_: {})
        bench.provision()
        search(bench, Round(name="tune", search=True), [])
        decision = bench.writer.run.decision()
        rows = load(bench.options.data).comparisons.set_index("comparison")
        return decision, {each.key for each in decision.candidates if each.kept}, rows

    return run


def product(**gains):
    return lambda has, load: math.prod(gain for name, gain in gains.items() if name in has)


@pytest.mark.parametrize("together", [1.0, 1.07, 1.1])
def test_winners_are_kept_and_a_pair_that_cancels_is_not(searched, together):
    def worth(has, load):
        pair = (1, 1.1, together)[len(has & {"left", "right"})]
        return product(small=1.05, large=1.1, costly=0.9)(has, load) * pair

    idle = [f"idle{n}" for n in range(5)]
    _, kept, rows = searched(worth, ["small", "large", "costly", "left", "right", *idle])
    assert kept - {"left", "right"} == {"small", "large"}
    assert len(kept & {"left", "right"}) == (together > 1)
    assert rows.ratio["confirmed"] == pytest.approx(worth(kept, None), abs=0.015)


def test_with_only_idle_options_nothing_is_recommended(searched):
    decision, kept, rows = searched(product(), ["one", "two", "three"])
    assert (kept, decision.holds) == (set(), False)
    assert "confirmed" not in rows.index


def test_what_only_switches_off_a_loser_is_not_kept_on_a_noisy_check(searched):
    def worth(has, load):
        return product(plain=1.3, costly=1 if "off" in has else 0.92)(has, load)

    options = ["off", "costly", "plain"]
    assert searched(worth, options, masking=("off", "costly"), check_noise=0.08)[1] == {"plain"}


def test_jsond_starts_with_any_two_rounds_that_a_screen_may_pair(bench):
    rounds = all_rounds()
    with bench.planner() as planner:
        pool = [each for each in read_candidates(planner, rounds) if each.status == "try"]
    flagged = [each for each in pool if any(s.kind == "server-flag" for s in each.settings)]
    pairs = [(a, b) for a, b in combinations(flagged, 2) if not a.excludes(b)]
    assert pairs
    for a, b in pairs:
        bench.check_server(bench.server, [*a.settings, *b.settings])


def deferring(has, load):
    if "defer" in has and "rival" not in has:
        return (0.2 if load.connections == 1 else 1.2) * product(plain=1.1)(has, load)
    return product(plain=1.1, rival=1.05)(has, load)


def test_a_breach_is_traced_and_priced_and_what_it_masked_is_found(searched):
    decision, kept, rows = searched(deferring, ["defer", "rival", "plain", "idle"])
    assert kept == {"rival", "plain"}
    assert [guard.removed for guard in decision.guards if guard.outcome == "breached"] == [
        ["defer"]
    ]
    assert rows.ratio["unguarded"] == pytest.approx(1.2 / 1.05, abs=0.02)
    assert "The guards left out defer" in decision.summary


def test_a_guard_can_be_lifted(searched):
    assert searched(deferring, ["defer", "rival", "plain"], guard_light_load="off")[1] == {
        "defer",
        "plain",
    }


def test_a_longer_tail_is_a_breach(searched):
    worth = product(batch=1.1, plain=1.1)
    assert searched(worth, ["batch", "plain"], lambda has: 1 + ("batch" in has))[1] == {"plain"}


def test_an_option_that_breaks_trials_is_blamed_and_the_rest_are_screened_again(searched):
    decision, kept, _ = searched(product(plain=1.1, fatal=0), ["fatal", "plain", "idle"])
    assert kept == {"plain"}
    assert "the server sent no replies" in decision.candidates[0].reason


def test_only_the_best_value_of_an_option_is_kept(searched):
    worth = product(**{"n=2": 1.05, "n=3": 1.2, "n=4": 0.9})
    decision, _, _ = searched(worth, server_cmd=f"{SERVER} {{n}}", tune_try="n=1,2,3,4")
    found = [(each.value, each.status, each.kept) for each in decision.candidates]
    assert found == [("2", "helps", False), ("3", "helps", True), ("4", "harms", False)]


def test_a_file_loses_only_its_harmful_line(searched, bench, tmp_path):
    lines = ["# ours", "net.ipv4.tcp_congestion_control=reno", "net.core.somaxconn = 9000"]
    lines += ["net.ipv4.tcp_timestamps = 2", "net.ipv4.tcp_syncookies = 1"]
    (tmp_path / "web.conf").write_text("\n".join(lines))
    decision, _, rows = searched(product(reno=0.6), tune_from=str(tmp_path / "web.conf"))
    harmful, backlog, *_ = decision.candidates
    statuses = ["harms", "not-exercised", "no-detectable-effect", "not-for-speed"]
    assert [each.status for each in decision.candidates] == statuses
    assert "this one had no added delay or loss" in harmful.reason
    assert "The accept queue never overflowed (TcpExtListenOverflows: 0" in backlog.reason
    assert rows.ratio["against-file"] == pytest.approx(1 / 0.6, rel=0.02)

    advice = advice_from_search(bench.writer.run, decision, lambda _: False)
    written = annotated(tuning_files(bench.options)[0], advice, decision).splitlines()
    assert [line for line in written if line and line[0] != "#"] == lines[2:]
    assert {"# ours", f"# {lines[1]}"} <= {*written}
    assert "against your whole file +6" in " ".join(line[2:] for line in written)

    assert "From run-test" in lab("export", "--data", tmp_path, "--out", tmp_path / "out").stdout
    exported = (tmp_path / "out/90-rpslab.conf").read_text().splitlines()
    assert [line for line in exported if line and line[0] != "#"] == lines[2:4]
