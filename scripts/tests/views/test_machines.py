"""Telling machines apart, pooling repeats, and what the pages and the manual then say."""

import json

import pytest

from lab_support import ROOT, lab
from made_up_runs import NETFILTER, MadeUpRun
from rpslab import LabError, load
from rpslab.chapters.round import parse_round
from rpslab.site.headlines import regenerated
from rpslab.views import Findings
from rpslab.views.machines import certainty

OTHER = {"mitigations": {"spectre_v2": "IBRS"}}
# Two released runs, whose hosts have different mitigations.
FIRST, SECOND = "run-20261225-094631-b70b", "run-20261227-062353-4d12"


def measured(data, number, ratio, host=None, **given):
    plan = {"jitter": given.pop("jitter")} if "jitter" in given else {}
    return MadeUpRun(data, number, host, **given).compare("netfilter", ratio=ratio, **plan).run


def page(run):
    return Findings(run, parse_round(NETFILTER)).chart()


@pytest.mark.parametrize(
    ("host", "same"),
    [
        ({"memory_mib": 1}, True),
        *((each, False) for each in (OTHER, {"cpus": 8}, {"kernel": "7"}, {"model": "17"})),
    ],
)
def test_what_makes_another_machine(tmp_path, host, same):
    measured(tmp_path, 1, 1.1)
    measured(tmp_path, 2, 1.1, host)
    rows = load(tmp_path).comparisons
    assert rows.machine_id.nunique() == rows.machine.nunique() == (1 if same else 2)


def test_a_pooled_interval_includes_the_drift_between_runs(tmp_path):
    runs = [measured(tmp_path, n, ratio) for n, ratio in enumerate([1.10, 1.14, 1.12], 1)]
    lab = load(tmp_path)
    [pooled] = lab.effects.itertuples()
    # Student's t with two degrees of freedom, on the logarithms of the three ratios
    assert (pooled.ratio, pooled.low, pooled.high) == pytest.approx((1.12, 1.071, 1.171), abs=1e-3)
    assert [*lab.repeats.held] == [False, False, True]
    assert "moves by up to 3.0 percentage points" in certainty(lab, "jsond")
    said = str(page(runs[-1]))
    assert "Test, 4 CPUs | +12.0% | +7.1% | +17.1% | faster | 3" in said
    assert "average of 3 runs, which gave +10.0%, +14.0% and +12.0%" in said


def test_smoke_and_unfinished_runs_are_named_and_not_counted(tmp_path):
    whole = measured(tmp_path, 1, 1.1)
    measured(tmp_path, 2, 2, profile="smoke")
    measured(tmp_path, 3, 2, jitter=[1, 1.01])
    [effect] = load(tmp_path).effects.itertuples()
    assert (effect.run, effect.runs) == (whole.id, 1)
    assert "000002-test (a smoke run) and run-20260101-000003-test (unfinished)" in str(page(whole))


@pytest.mark.parametrize(
    ("ratio", "said"),
    [
        (1.101, "10% faster on each of 2 machines."),
        (1.2, "10% to 20% faster on each of 2 machines."),
        (0.9, "10% faster on 1 machine and 10% slower on 1 machine."),
        (1, "10% faster on 1 machine. On the other, it made no measurable difference."),
    ],
)
def test_a_page_shows_every_machine_and_sums_them_up(tmp_path, ratio, said):
    measured(tmp_path, 1, 1.1)
    view = page(measured(tmp_path, 2, ratio, OTHER))
    assert said in view.parts[0].text
    first = next(part.figure for part in view.parts if part.figure)
    assert first["layout"]["yaxis"]["categoryarray"][:2] == [*load(tmp_path).runs.machine]


def test_diff_names_the_mitigations_and_flags_io_uring():
    found = json.loads(lab("diff", FIRST, SECOND, "--json", cwd=ROOT).stdout)
    assert any(row["field"].startswith("mitigations.") for row in found["hosts"])
    flagged = {row["comparison"] for row in found["effects"] if row["differs"]}
    assert "io-uring" in flagged
    assert "sysctls" not in flagged
    [ring] = [
        r for r in lab("diff", FIRST, SECOND).stdout.splitlines() if r.startswith("io-uring ")
    ]
    assert "differs" in ring


def test_diff_of_a_run_with_itself_flags_nothing():
    found = json.loads(lab("diff", FIRST, FIRST, "--json", cwd=ROOT).stdout)
    assert found["hosts"] == found["functions"] == []
    assert found["effects"]
    assert not any(row["differs"] for row in found["effects"])


def test_the_readme_and_the_manual_have_the_stored_runs_figures(stored):
    assert "<!-- figures: headlines" in (ROOT / "README.md").read_text()
    assert [*regenerated(ROOT, stored)] == [], "Run scripts/lab figures."


def test_a_new_run_makes_the_figures_stale(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text(
        "It gains <!-- figures: range netfilter --><!-- end -->.\n"
        '<!-- figures: by-machine "A race=compare/a and b" --><!-- end -->'
    )
    measured(tmp_path, 1, 1.1)
    MadeUpRun(tmp_path, 2, label="a and b").compare("compare", ratio=1.25, role="compare")
    readme.write_text(regenerated(tmp_path, load(tmp_path))[readme])
    assert "100,000 → 124,993 requests a second<br>5 → 4.00 µs of CPU" in readme.read_text()
    measured(tmp_path, 3, 2, {"cpus": 9}, profile="smoke")
    assert ">+10.0%<" in regenerated(tmp_path, load(tmp_path)).get(readme, readme.read_text())
    measured(tmp_path, 4, 1.2, OTHER)
    assert ">+10.0% to +20.0%<" in regenerated(tmp_path, load(tmp_path))[readme]
    readme.write_text("<!-- figures: rnage netfilter --><!-- end -->")
    with pytest.raises(LabError, match="needs one of range"):
        regenerated(tmp_path, load(tmp_path))


XEON = {"processor": "Intel(R) Xeon(R) Processor @ 2.60GHz", "hypervisor": "KVM", "cpus": 2}
ICE_LAKE = XEON | {"family": "6", "model": "106"}


@pytest.mark.parametrize(
    ("host", "name"),
    [
        (XEON, "Intel Xeon, 2 vCPUs"),
        (ICE_LAKE, "Intel Ice Lake, 2 vCPUs"),
        (ICE_LAKE | {"hypervisor": "", "cpus": 16}, "Intel Ice Lake, 16 CPUs"),
        (ICE_LAKE | {"instance_type": "c6in.large"}, "Intel Ice Lake, 2 vCPUs (c6in.large)"),
        (XEON | {"family": "6", "model": "1"}, "Intel Xeon, 2 vCPUs"),
    ],
)
def test_a_machine_has_a_human_name(tmp_path, host, name):
    assert MadeUpRun(tmp_path, 1, host).run.machine == name


@pytest.mark.parametrize(
    ("other", "endings"),
    [
        ({"kernel": "7.0"}, ["Linux 6.1", "Linux 7.0"]),
        ({"mitigations": {"mds": "Vulnerable"}}, ["CPU flaws patched", "1 CPU flaw unpatched"]),
        ({"family": "6", "model": "1"}, ["model not recorded", "family 6 model 1"]),
    ],
)
def test_namesakes_are_told_apart_by_what_differs(tmp_path, other, endings):
    host = XEON | {"kernel": "6.1"}
    runs = [MadeUpRun(tmp_path, n, each).run for n, each in enumerate([host, host | other], 1)]
    assert [run.machine for run in runs] == [f"Intel Xeon, 2 vCPUs ({end})" for end in endings]
