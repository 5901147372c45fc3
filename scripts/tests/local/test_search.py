"""A search's decisions, on trials with made-up figures. Its plans and files are real."""

import json
import math
import random
import subprocess
from itertools import combinations, count

import pytest

from lab_support import lab, refusal
from made_up_runs import trial_files
from rpslab import LabError, load
from rpslab.analysis.advice import Advice, advice_from_search, reviewed
from rpslab.chapters.catalog import all_rounds
from rpslab.chapters.round import Round
from rpslab.measure import loop
from rpslab.measure.servers.custom import choose_server
from rpslab.model.options import parse_options
from rpslab.store.measurements import Figures
from rpslab.store.records import Decision
from rpslab.store.runs import Run
from rpslab.tune.export.annotated import annotated_files
from rpslab.tune.reading import read_candidates, tuning_files
from rpslab.tune.search import Search

SERVER = "app"
FAR = {"delay_ms": 40, "objective": "p50"}


def words_for(arm):
    on = [each for each in arm.settings if each.value != "0"]
    return {word for each in on for word in (each.name or each.value, f"{each.name}={each.value}")}


@pytest.fixture
def searched(session, monkeypatch):
    """`worth` gives an arm's rate over stock's, from what it has and its load.
    `masking` is an option, and another that it switches off. `late` is a set-up that overruns.
    `fails` says whether an arm gets errors in a set-up, too few to show in its figure."""

    def run(
        worth,
        options=(),
        tail=lambda has: 1,
        masking=("", ""),
        check_noise=0.01,
        late=None,
        fails=lambda has, load, setup: False,
        rounds=(),
        **given,
    ):
        noise = random.Random(1)

        def play(session, boot, batch):
            folders = {}
            for setup in batch:
                arms = {arm.name: arm for trial in setup.trials for arm in trial.arms}
                has = {n: words_for(a) for n, a in arms.items()}
                spread = check_noise if setup.planned.plan.role == "check" else 0.01
                masked = {
                    n: {s.key: "off" for s in a.settings if s.name == masking[1]}
                    if {*masking} <= has[n]
                    else {}
                    for n, a in arms.items()
                }
                rates = {
                    n: 1e5 * worth(has[n], a.traffic) * math.exp(noise.gauss(0, spread))
                    for n, a in arms.items()
                }
                seconds = setup.planned.plan.a.load.duration * (1 + (setup.name == "profile"))
                seconds *= 1 + (late == (setup.planned.plan.name, setup.name))
                p99 = {n: round(900 * tail(has[n]) * math.exp(noise.gauss(0, 0.01))) for n in arms}
                files = trial_files(rates, None, seconds, p99, masked)
                for name, arm in arms.items():
                    if arm.traffic.has_path:  # where a reply's time decides
                        took = [[round(1e10 / rates[name]), 100]]
                        figures = Figures(duration_us=seconds * 1e6, requests=100, histogram=took)
                        files[f"{name}.wrk.txt"] = figures.line
                    if fails(has[name], arm.traffic, setup.name):
                        figures = json.loads(files[f"{name}.wrk.txt"].removeprefix("rpslab: "))
                        figures["errors"] = {"status": 1 + figures["requests"] // 500}
                        files[f"{name}.wrk.txt"] = Figures(**figures).line
                folders[setup.folder] = files
            return folders

        monkeypatch.setattr(loop, "_play", play)
        if options:
            given["server_cmd"] = " ".join([SERVER, *(f"{name}={{{name}}}" for name in options)])
            given["tune_try"] = "\n".join(f"{name}=0,1" for name in options)
        session.options = parse_options(
            session.options.changed() | {"profile": "quick", "duet": True} | given
        )
        session.server = choose_server(session.options)
        monkeypatch.setattr(session, "check_server", lambda *_, **__: None)
        monkeypatch.setattr(session, "must_drain", lambda *_: False)
        monkeypatch.setattr("rpslab.measure.provenance.price_host", lambda *_: "{}")
        monkeypatch.setattr("rpslab.measure.provenance._digests", lambda *_: {})
        session.provision()
        Search(session, Round(name="tune", search=True), rounds).run()
        decision = load(session.options.data).decision(session.writer.run)
        rows = load(session.options.data).comparisons.set_index("comparison")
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


def test_jsond_starts_with_any_two_rounds_that_a_screen_may_pair(session):
    rounds = all_rounds()
    with session.planner() as planner:
        pool = [each for each in read_candidates(planner, rounds) if each.status == "try"]
    flagged = [each for each in pool if any(s.kind == "server-flag" for s in each.settings)]
    pairs = [(a, b) for a, b in combinations(flagged, 2) if not a.excludes(b)]
    assert pairs
    for a, b in pairs:
        session.check_server(session.server, [*a.settings, *b.settings])


@pytest.mark.parametrize(("traffic", "kept"), [({}, set()), (FAR, {"reno"})])
def test_only_a_long_path_can_recommend_a_congestion_control(searched, traffic, kept):
    reno = Round(name="reno", knobs=[{"kind": "congestion", "value": "reno"}], ladder=True)
    decision, chosen, _ = searched(product(reno=1.1), rounds=[reno], **traffic)
    assert chosen == kept
    assert ("--traffic internet" in decision.candidates[0].reason) == (not kept)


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
    assert "Do not set defer to 1: that lowered the rate with one connection" in decision.summary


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


def test_two_values_that_each_break_trials_are_both_blamed(searched):
    worth = product(**{"n=2": 0, "n=3": 1.2, "n=4": 0})
    decision, _, _ = searched(worth, server_cmd=f"{SERVER} {{n}}", tune_try="n=1,2,3,4")
    assert [each.status for each in decision.candidates] == ["harms", "helps", "harms"]


def test_a_trial_that_the_lab_spoiled_is_blamed_on_no_option(searched):
    assert searched(product(plain=1.1), ["plain", "idle"], late=("screen", "setup-02"))[1] == {
        "plain"
    }


def test_only_the_value_that_breached_a_guard_is_said_to(searched):
    def tail(has):
        return 2 if "n=3" in has else 1

    given = {"server_cmd": f"{SERVER} {{n}}", "tune_try": "n=1,2,3"}
    decision, _, _ = searched(product(**{"n=2": 1.1, "n=3": 1.2}), tail=tail, **given)
    assert "Do not set n to 3: that raised p99" in decision.summary
    assert "Do not set n to 2" not in decision.summary


def test_a_traffic_that_cannot_be_sent_is_refused(searched):
    with pytest.raises(LabError, match="-p large_path"):
        searched(product(), ["plain"], traffic=["lossy"])


def test_only_the_best_value_of_an_option_is_kept(searched):
    worth = product(**{"n=2": 1.05, "n=3": 1.2, "n=4": 0.9})
    decision, _, _ = searched(worth, server_cmd=f"{SERVER} {{n}}", tune_try="n=1,2,3,4")
    found = [(each.value, each.status, each.kept) for each in decision.candidates]
    assert found == [("2", "helps", False), ("3", "helps", True), ("4", "harms", False)]


LINES = ["# ours", "net.ipv4.tcp_congestion_control=reno", "net.core.somaxconn = 9000"]
LINES += ["net.ipv4.tcp_timestamps = 2", "net.ipv4.tcp_syncookies = 1"]


TIMESTAMPS = "net.ipv4.tcp_timestamps"


def in_force(text):
    return [line for line in text.splitlines() if line and line[0] != "#"]


def by_traffic(word, **gains):
    return lambda has, load: gains.get(load.kind.replace("-", "_"), 1) if word in has else 1


@pytest.fixture
def judged(searched, tmp_path):
    def run(worth, lines=LINES[1:2], **given):
        (tmp_path / "web.conf").write_text("\n".join(lines))
        given = {"tune_from": str(tmp_path / "web.conf"), "large_path": "/big"} | given
        return searched(worth, **given)[0]

    return run


def test_a_line_that_helps_far_clients_stays_though_it_costs_peak_rate(judged):
    decision = judged(by_traffic("reno", full_load=0.8, lossy=7))
    (line,) = decision.candidates
    assert (line.status, line.kept, decision.holds) == ("depends", True, False)
    effects = {each.traffic: each.verdict for each in line.effects}
    assert effects == {"lossy": "faster", "internet": "no-detectable-effect", "full-load": "slower"}
    assert "times faster for far clients on a lossy path; 20% lower peak rate" in decision.summary


@pytest.mark.parametrize("traffic", [[], ["full-load"]])
def test_a_line_for_large_replies_is_never_dropped_from_a_search_with_none(judged, traffic):
    given = {"server_cmd": SERVER, "large_path": "", "traffic": traffic}
    (line,) = judged(by_traffic("reno", full_load=0.6), **given).candidates
    assert (line.status, line.kept) == ("harms", True)
    assert "-p large_path" in line.reason


def test_a_small_gain_does_not_keep_a_line_that_does_great_harm(judged):
    (line,) = judged(by_traffic("reno", full_load=1.03, lossy=0.2)).candidates
    assert (line.status, line.kept) == ("harms", False)
    assert line.reason.startswith("3% higher peak rate")


def test_the_users_own_traffic_decides_and_the_reason_gives_the_cost(judged):
    worth = by_traffic("reno", full_load=0.8, lossy=7)
    (line,) = judged(worth, traffic=["full-load"]).candidates
    assert (line.status, line.kept) == ("harms", False)
    assert "times faster for far clients on a lossy path" in line.reason


def test_a_line_whose_harm_the_other_lines_undo_stays(judged):
    def worth(has, load):
        return 0.5 if load.kind == "lossy" and "reno" in has and TIMESTAMPS not in has else 1

    line, _ = judged(worth, [LINES[1], LINES[3]]).candidates
    assert (line.status, line.kept) == ("harms", True)


PORTS = "net.ipv4.ip_local_port_range"
FEW_PORTS, SHORT_QUEUE = f"{PORTS} = 40000 40099", "net.core.somaxconn = 128"


def in_repeats(word, **repeats):
    """Under each kind of traffic, it fails in that many of the first repeats."""

    def fails(has, load, setup):
        number = int(setup.removeprefix("setup-")) if setup.startswith("setup-") else 1
        return word in has and number <= repeats.get(load.kind.replace("-", "_"), 0)

    return fails


@pytest.mark.parametrize(
    ("full_load", "churn", "kept"), [(6, 5, False), (6, 2, False), (0, 4, False), (0, 2, True)]
)
def test_a_line_need_not_break_every_repeat_to_go(judged, full_load, churn, kept):
    fails = in_repeats(PORTS, full_load=full_load, churn=churn)
    (line, _) = judged(product(), [FEW_PORTS, LINES[3]], fails=fails).candidates
    assert line.kept == kept
    assert "requests fail" in line.reason.lower()


def test_a_harmful_line_that_is_left_in_hides_no_other_lines_harm(judged):
    def worth(has, load):
        return 0.1 if load.kind == "burst" and "net.core.somaxconn" in has else 1

    given = {"server_cmd": SERVER, "large_path": ""}
    fails = in_repeats("reno", full_load=6, burst=6)
    reno, queue = judged(worth, [LINES[1], SHORT_QUEUE], fails=fails, **given).candidates
    assert (reno.status, reno.kept) == ("harms", True)
    assert (queue.status, queue.kept) == ("harms", False)


def test_a_second_look_with_no_verdict_is_not_called_harmless(judged):
    fails = in_repeats(TIMESTAMPS, burst=6)  # which only the second look tries it under
    worth = by_traffic("net.core.somaxconn", burst=0.1)
    queue, _ = judged(worth, [SHORT_QUEUE, LINES[3]], fails=fails).candidates
    assert (queue.status, queue.kept) == ("harms", True)
    assert "gave no verdict" in queue.reason
    assert "no harm" not in queue.reason


def test_bbr_is_not_dropped_apart_from_its_fq(judged):
    pair = ["net.core.default_qdisc = fq", "net.ipv4.tcp_congestion_control = bbr"]
    fq, bbr = judged(by_traffic("bbr", full_load=0.6), pair).candidates
    assert bbr.status == "harms"
    assert bbr.kept == fq.kept == (fq.status != "harms")  # a kernel may lack fq


def test_a_pair_of_lines_has_its_whole_effect(judged):
    pair = ["net.core.default_qdisc = fq", "net.ipv4.tcp_congestion_control = bbr"]
    _, bbr = judged(by_traffic("bbr", full_load=0.8), pair).candidates
    (effect,) = (each for each in bbr.effects if each.traffic == "full-load")
    assert effect.ratio == pytest.approx(0.8, abs=0.02)


def test_a_spoiled_screen_of_lines_is_measured_again(judged):
    late = ("screen-full-load", "setup-02")
    (line,) = judged(by_traffic("reno", full_load=0.8, lossy=7), late=late).candidates
    assert line.status == "depends"


def test_a_deleted_lines_gain_confirms_no_option(searched, tmp_path):
    looks = count()

    def worth(has, load):  # the option seems to gain in its screen's 32 set-ups, and never again
        lucky = "lucky" in has and next(looks) < 32
        return (1.2 if lucky else 1) * (0.7 if "reno" in has else 1)

    (tmp_path / "web.conf").write_text("\n".join([LINES[1], LINES[3]]))
    given = {"tune_from": str(tmp_path / "web.conf"), "large_path": "/big"}
    decision, kept, rows = searched(worth, ["lucky"], **given)
    assert kept == {TIMESTAMPS}
    assert "showed no gain" in decision.candidates[-1].reason
    assert "against-file" not in rows.index


def test_a_machine_wide_limit_that_was_never_reached_needs_no_raising(judged):
    lines = [LINES[3], "net.core.netdev_budget = 60000", "net.core.netdev_budget_usecs = 1"]
    _, raised, lowered = judged(product(), lines).candidates
    assert (raised.status, lowered.status) == ("not-exercised", "needs-host")
    assert "SoftnetTimeSqueeze: 0" in raised.reason


def test_a_file_loses_only_its_harmful_line(judged, session, tmp_path):
    file = tmp_path / "web.conf"
    decision = judged(product(reno=0.6), LINES)
    statuses = ["harms", "not-exercised", "no-detectable-effect", "not-for-speed"]
    assert [each.status for each in decision.candidates] == statuses
    assert "(TcpExtListenOverflows" in decision.candidates[1].reason
    assert decision.summary.startswith("Delete the line net.ipv4.tcp_congestion_control = reno")

    file.write_text("\n".join(["# every line", "# has", "# moved", *LINES]))
    words = ["export", "--data", tmp_path, "--from", file, "--out", tmp_path / "out"]
    assert "From run-test" in lab(*words).stdout
    written = (tmp_path / "out/annotated/web.conf").read_text()
    assert in_force(written) == LINES[2:]
    assert {"# ours", f"# {LINES[1]}"} <= {*written.splitlines()}
    assert "slower for far clients on a lossy path" in written.replace("\n# ", " ")
    assert in_force((tmp_path / "out/90-rpslab.conf").read_text()) == LINES[2:4]

    file.write_text("\n".join([LINES[4], *LINES[:4]]))
    assert "not the settings that run-test searched" in refusal(*words, "--force")


def test_the_one_who_lifts_a_guard_gets_the_setting_and_a_later_export_does_not(searched, session):
    decision, _, _ = searched(deferring, ["defer", "plain"], guard_light_load="off")
    asked = session.writer.run, decision, lambda _: False
    assert len(advice_from_search(*asked, accept_lifted=True).switched_on) == 2
    assert not advice_from_search(*asked).switched_on


KEYS = [f"net.ipv4.tcp_keepalive_{end}" for end in ("intvl", "probes", "time")]
GLOBS = [f"net.ipv4.tcp_keepalive_{end}" for end in ("*", "[ip]*", "[pt]*")]


def generated_files(chance, folder):
    """No value is used twice, or is stock's, so each shows which line is in force."""
    values = iter(chance.sample(range(10, 70), 12))
    files = [folder / f"{number}.conf" for number in range(chance.randint(1, 3))]
    for file in files:
        keys = chance.choices(KEYS + GLOBS, k=chance.randint(1, 4))
        lines = [f"{chance.choice(['', '-'])}{key} = {next(values)}" for key in keys]
        lines += chance.choice([[], ["# a remark"], [f"-{chance.choice(KEYS)}"]])
        file.write_text("\n".join(chance.sample(lines, len(lines))) + "\n")
    return files


def after_sysctl(*files):
    script = f'[ $# = 0 ] || sysctl -qp "$@" || exit; sysctl -n {" ".join(KEYS)}'
    command = ["unshare", "--net", "sh", "-c", script, "sh", *files]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_sysctl_leaves_in_force_exactly_the_lines_that_are_kept(session, tmp_path, monkeypatch):
    session.provision()
    run, stock, dropped_in_all = session.writer.run, after_sysctl(), 0
    with session.planner() as planner:
        for seed in range(25):
            chance = random.Random(seed)
            files = generated_files(chance, tmp_path)
            options = parse_options({"tune_from": "\n".join(map(str, files))})
            monkeypatch.setattr(planner, "options", options)
            lines, before = read_candidates(planner, []), after_sysctl(*files)
            assert {each.value for each in lines if each.settings} == {*before} - {*stock}, seed

            for each in lines:
                each.kept = not each.settings or chance.random() < 0.5
            stored = Decision(candidates=[each.stored for each in lines], load="", holds=True)
            monkeypatch.setattr(Run, "decision", lambda *_, stored=stored: stored)
            decision = reviewed(run, "tune", [])
            written = annotated_files(tuning_files(options), Advice(run, "", []), decision)
            for file, text in zip(files, written.values(), strict=True):
                file.write_text(text)

            kept = {each.value for each in decision.candidates if each.kept}
            wanted = [now if now in kept else old for now, old in zip(before, stock, strict=True)]
            assert after_sysctl(*files) == wanted, seed
            dropped_in_all += wanted != before
    assert dropped_in_all > 10
