"""`rpslab.load()`: its tables say what the stored files say, and the manual names every column."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import rpslab
from lab_support import ROOT, lab, results
from made_up_runs import MadeUpRun

TABLES = """runs comparisons trials arms settings latencies frames stacks calibrations hosts imports
    published""".split()  # noqa: SIM905


def test_five_lines_of_pandas_give_the_stored_ratio(stored):
    rows = stored.comparisons.query("comparison == 'netfilter'")
    assert len(rows)
    for run, ratio in zip(rows.run, rows.ratio, strict=True):
        trials = stored.trials[stored.trials.run == run].query("comparison == 'netfilter'")
        rates = trials.pivot_table(index="setup", columns="arm", values="rate")
        assert np.exp(np.log(rates.b / rates.a).mean()) == pytest.approx(ratio, abs=1e-4)


def test_the_trials_of_every_sweep_give_its_ratios(stored):
    sweeps = stored.comparisons.query("method == 'sweep' and setups > 0")
    assert {"scaling", "transports", "long-tail"} <= set(sweeps.chapter)
    by_sweep = stored.trials.groupby(["run", "chapter", "comparison"])
    for row in sweeps.itertuples():
        trials = by_sweep.get_group((row.run, row.chapter, row.experiment))
        speeds = trials.pivot(index="setup", columns="arm", values="speed")
        ratio = np.exp(np.log(speeds[row.b] / speeds[row.a]).mean())
        assert ratio == pytest.approx(row.ratio, abs=1e-4), row.comparison


def test_results_gives_the_rows_that_the_first_release_gave():
    lines = (ROOT / "scripts/tests/core/frozen/released-rows.jsonl").read_text().splitlines()
    columns, *then = map(json.loads, lines)
    now = json.loads(lab("results", "--json", "--data", ROOT / "data").stdout)
    for row in now:  # the words for people have changed
        row["machine"] = f"{row['machine'].partition(',')[0]} (local)"
        row["reason"] = row["reason"].replace(" repeats", " set-ups")
    still_stored = {row["run"] for row in now} & {row[0] for row in then}
    assert still_stored
    for run in still_stored:
        found = [[row[name] for name in columns] for row in now if row["run"] == run]
        assert found == [row for row in then if row[0] == run]


def test_a_profile_is_counted_per_request(tmp_path):
    MadeUpRun(tmp_path).compare("netfilter", ratio=1.25)
    frames = rpslab.load(tmp_path).frames.set_index(["arm", "function"])
    hook = frames.loc["a", "nf_hook_slow"]
    # 250 of 1,000 samples of a millisecond each, in a second of 100,000 requests.
    assert (hook.share, hook.ns_per_request, hook.own_share, hook.kernel) == (0.25, 2500, 0, True)
    assert frames.loc["a", "ipt_do_table"].own_ns_per_request == 2500
    assert frames.groupby("arm").own_share.sum().tolist() == pytest.approx([1, 1])


def test_latencies_sum_the_set_ups(tmp_path):
    MadeUpRun(tmp_path).compare("netfilter")
    found = rpslab.load(tmp_path).latencies.query("arm == 'a' and stage == 'replicate'")
    assert found[["latency_us", "count", "percentile"]].to_numpy().tolist() == [
        [400, 6 * 95, 95],
        [900, 6 * 5, 100],
    ]


def test_an_unknown_kind_of_knob_and_a_knob_left_out_are_shown(tmp_path):
    both, new = {"kind": "qdisc", "value": "fq"}, {"kind": "hugepages", "value": "on"}
    left_out = {"xps": "one queue", "audit": "machine-wide", "rps": "one queue"}
    MadeUpRun(tmp_path).compare("mine", a_knobs=[both], b_knobs=[both, new], left_out=left_out)
    changed = rpslab.load(tmp_path).settings.query("differs")
    assert changed[["arm", "kind", "value"]].to_numpy().tolist() == [["b", "hugepages", "on"]]
    assert results(tmp_path)["mine"]["left_out"] == "xps, rps: one queue; audit: machine-wide"
    assert "Left out of mine: xps, rps: one queue" in lab("results", "--data", tmp_path).stdout


def test_a_chapter_is_confirmed_against_its_whole_run(tmp_path):
    made = MadeUpRun(tmp_path).compare("weak", ratio=1.014)
    assert rpslab.load(tmp_path).comparisons.confirmed.item()
    for n in range(5):
        made.compare(f"null-{n}")
    assert not rpslab.load(tmp_path).chapter("weak").comparisons.confirmed.item()


def test_a_damaged_run_is_left_out_unless_it_is_named(tmp_path):
    sound, damaged = (MadeUpRun(tmp_path, n).compare("netfilter").run for n in (1, 2))
    output = damaged.folder / "netfilter/netfilter/setup-01/a.wrk.txt"
    output.write_text(output.read_text().replace("200000,", "2000001,"))
    found = rpslab.load(tmp_path)
    assert set(found.trials.run) == {sound.id}
    assert found.left_out[damaged.id].startswith("netfilter/netfilter/setup-01/a.wrk.txt does")
    with pytest.raises(rpslab.LabError, match="checksum"):
        rpslab.load(tmp_path, damaged.id)


def test_fei_builds_round_8_on_round_6(stored):
    rounds = stored.published.query("server == 'libreactor' and processor == 'Graviton2'")
    rate, ratio = (rounds.set_index("round")[name] for name in ("rate", "ratio"))
    assert np.isnan(ratio[0])
    assert ratio[[1, 7, 8]].tolist() == [rate[1] / rate[0], rate[7] / rate[0], rate[8] / rate[6]]


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_has_every_column_and_so_has_an_empty_table(stored, tmp_path, name):
    shared, *sections = (ROOT / "docs/python.md").read_text().split("\n### ")
    [own] = [text for text in sections if f"lab.{name}" in text.splitlines()[0]]
    described = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| [^|]+", shared + own, re.M)))
    columns = list(getattr(stored, name))
    assert set(columns) - set(described) == set()
    assert list(getattr(rpslab.load(tmp_path), name)) == columns


def test_loading_imports_nothing_that_touches_a_machine():
    program = "import rpslab, sys; rpslab.load(run=[]).trials; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert "rpslab.analysis.tables" in loaded
    assert not re.findall(r"rpslab\.(?:hosts|targets|knobs|servers)", loaded)
