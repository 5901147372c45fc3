"""What stands beside a result says what it is, and claims no more than was measured."""

import csv
import io
import re
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from lab_support import ROOT
from made_up_runs import MadeUpRun
from rpslab import load
from rpslab.analysis.edits import edited
from rpslab.chapters.catalog import read_catalog
from rpslab.site import headlines, home, runs
from rpslab.views import Findings
from rpslab.views.machines import certainty

DEFAULT = "run-20270101-110820-531a"
LADDER, NGINX = "run-20261227-062353-4d12", "run-20261227-053848-319d"


@pytest.fixture(scope="module")
def stored():
    return load(ROOT / "data")


def soup(view):
    return BeautifulSoup(view.html, "html.parser")


def csv_of(link):
    return list(csv.DictReader(io.StringIO(unquote(link["href"].partition(",")[2]))))


@pytest.fixture(scope="module")
def all_results(stored):
    return csv_of(soup(runs.listing(stored)).select_one("[download='all-results.csv']"))


@pytest.fixture(scope="module")
def home_page(stored):
    return soup(home.tunings(read_catalog(), stored, lambda entry: entry.name))


@pytest.fixture(scope="module")
def home_table(stored):
    return [row.text for row in soup(home.advice(read_catalog(), stored)).select("tbody tr")]


def test_the_two_values_give_the_ratio(stored):
    rows = stored.comparisons.dropna(subset="ratio")
    assert set(rows.objective) >= {"rate", "p99"}
    given = (rows.b_value / rows.a_value).where(
        rows.objective == "rate", rows.a_value / rows.b_value
    )
    assert [*given] == pytest.approx([*rows.ratio], abs=1e-4)


def test_a_duets_value_is_not_halved(stored):
    duets = stored.comparisons.query("method == 'duet'").dropna(subset="a_rate")
    assert (duets.a_value / duets.a_rate).median() == pytest.approx(1, abs=0.2)


def test_the_csv_names_the_trials_that_were_run_alone(all_results):
    rates = [name for name in all_results[0] if "requests a second" in name.lower()]
    assert len(rates) == 2
    assert all("alone" in name for name in rates)
    faster = [r for r in all_results if (r["Verdict"], r["Objective"]) == ("faster", "rate")]
    assert faster
    assert all(float(row["After: Value"]) > float(row["Before: Value"]) for row in faster)


def test_the_manuals_rates_move_with_their_ratio(stored):
    table = headlines.by_machine(stored, ["compare/io_uring floor and jsond"])
    cells = re.findall(r"\*\*([+−][\d.]+)%.*?<br>([\d,]+) → ([\d,]+) requests", table)
    assert cells
    for change, *rates in cells:
        a, b = (int(rate.replace(",", "")) for rate in rates)
        assert 100 * (b / a - 1) == pytest.approx(float(change.replace("−", "-")), abs=0.06)


def test_unguarded_is_described_as_b_against_a(stored, all_results):
    [row] = [r for r in all_results if (r["Run"], r["Comparison"]) == (LADDER, "unguarded")]
    assert row["Compares"].endswith("against the chosen set")
    members = (
        stored.trials.query("run == @LADDER and comparison == 'unguarded'").groupby("arm").members
    )
    assert "interrupts" in set(members.first().b) - set(members.first().a)


def test_the_p99_guards_ratio_is_of_p99(stored):
    rows = stored.comparisons.query("comparison == 'guard-p99'")
    both = rows.merge(stored.guards, on=["run", "comparison"], suffixes=("", "_of_p99"))
    assert set(both.objective) == {"p99"}
    assert [*both.ratio * both.ratio_of_p99] == pytest.approx([1] * len(both), abs=1e-3)


def test_the_home_page_claims_nothing_for_knobs_that_no_run_changed(home_table):
    lines = home_table
    assert any("could not test changing audit" in line for line in lines)
    assert any(re.search("could not test .*vm.swappiness", line) for line in lines)
    assert not re.search("auditing and|memory sysctls", " ".join(lines))


def test_the_home_page_leads_with_a_repeated_result_and_its_cost(home_page, home_table):
    said = home_page.select_one(".rl-finding").text
    assert "only while" not in said  # only one machine has measured it
    assert "But with 1 connection, it made the server 81% slower" in said
    [once] = [line for line in home_table[1:] if "only while" in line]
    assert re.search(r"p99 latency rose from 4\.\d+ ms to 17\d ms", once)


def test_the_home_page_gives_each_tunings_risk(home_table):
    risks = [e.round.risk for e in read_catalog() if e.round and e.round.knobs and e.round.risk]
    assert risks
    assert [risk for risk in risks if risk not in " ".join(home_table)] == []


def test_a_published_step_is_plotted_for_one_tuning_only(home_page):
    rows = csv_of(home_page.select_one("a[download]"))
    fei = [row["Tuning"] for row in rows if row["Source"].startswith("Fei")]
    combined = [e.title for e in read_catalog() if e.round and e.round.published.shared]
    assert fei and combined
    assert not set(fei) & set(combined)


def test_the_home_page_says_that_the_lab_builds_stock():
    text = (ROOT / "docs/index.md").read_text()
    assert "the lab builds itself" in text


def test_a_run_is_tested_against_the_other_runs_only(tmp_path):
    for number, ratio in enumerate([1.10, 1.12], 1):
        MadeUpRun(tmp_path, number).compare("netfilter", ratio=ratio)
    lab = load(tmp_path)
    assert lab.repeats.held.all()
    assert "in 0 of 2 reruns" in certainty(lab, "jsond")


def test_somaxconn_is_masked_only_where_the_queue_did_not_grow(stored):
    masked = set(stored.left_out_knobs.query("knob == 'sysctl net.core.somaxconn'").run)
    assert NGINX in masked  # it asks for 511
    assert LADDER not in masked  # jsond asks for 65,535


@pytest.mark.parametrize("chapter", ["coalescing", "long-tail"])
def test_a_round_is_not_called_edited_for_how_a_variants_path_was_stored(stored, chapter):
    [round] = [entry.round for entry in read_catalog() if entry.name == chapter]
    run = stored.showing(chapter)[0]
    assert not any(edited(round, each.plan) for each in run.experiments(chapter))


def shown(stored, chapter, run):
    [round] = [entry.round for entry in read_catalog() if entry.name == chapter]
    return Findings(stored.alone(run).opened[0], round)


def test_a_run_at_full_load_alone_does_not_hide_the_other_traffic(stored):
    said = str(shown(stored, "congestion-control", DEFAULT).by_traffic())
    assert "the newest that has" in said
    assert "lossy" in said


def test_a_searchs_chart_names_each_tuning_by_its_action(stored):
    said = str(shown(stored, "tune", DEFAULT).lines_by_traffic())
    assert "Remove the firewall's rules" in said
    assert "=none" not in said
