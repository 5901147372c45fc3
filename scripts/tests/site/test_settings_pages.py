"""The settings pages and the chart of effects under each traffic, from made-up runs."""

import shutil

import pytest
from playwright.sync_api import expect

from made_up_runs import MadeUpRun
from rpslab.chapters.search_inputs import usual_lines
from rpslab.model.catalogue import catalogue
from rpslab.model.traffic_files import built_in_traffic
from rpslab.root import lab_root
from rpslab.store.records import Decision, StoredArm, StoredCandidate, StoredEffect, StoredTraffic
from rpslab.tune.files import read_tuning_files
from site_support import dead_links, mkdocs_build, read_page

pytestmark = pytest.mark.slow
BBR, SACK = "net.ipv4.tcp_congestion_control", "net.ipv4.tcp_sack"
STUBS = (
    *("index", "runs", "traffic", "server", "tune", "path", "glossary", "importing"),
    *("ssh", "aws", "data-format", "limits"),
)


def effect(traffic, objective, ratio, verdict):
    ends = {"ratio": ratio, "low": ratio * 0.9, "high": ratio * 1.1}
    about = built_in_traffic()[traffic].about
    return StoredEffect(traffic=traffic, objective=objective, verdict=verdict, about=about, **ends)


def line(key, value, status, *effects):
    said = {"source": "usual.conf:1", "reason": "As made up.", "effects": list(effects)}
    return StoredCandidate(key=key, value=value, status=status, **said)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    lab = tmp_path_factory.mktemp("lab")
    for name in ("docs/assets", "data/published"):
        shutil.copytree(lab_root() / name, lab / name)
    (lab / "notebooks").mkdir()
    for name in ("mkdocs.yml", "notebooks/29-settings.ipynb", "notebooks/27-distance.ipynb"):
        text = (lab_root() / name).read_text().replace("33-diagnose.ipynb", "29-settings.ipynb")
        (lab / name).write_text(text)
    for name in (*STUBS, "contributing"):
        (lab / f"docs/{name}.md").write_text(f"# {name}\n\n## A setting\n")
    made = MadeUpRun(lab / "data")
    trade = effect("lossy", "p50", 7, "faster"), effect("full-load", "rate", 0.81, "slower")
    said = {"traffic": "black-hole", "about": "behind a hole", "note": "requests stop failing"}
    cured = StoredEffect(objective="p50", verdict="faster", **said)
    lines = [
        line(BBR, "bbr", "depends", *trade),
        line(SACK, "0", "no-detectable-effect", effect("lossy", "p50", 1, "no-detectable-effect")),
        line("net.ipv4.tcp_mtu_probing", "1", "helps", cured),
        line("net.core.netdev_budget", "600", "needs-host"),
    ]
    decision = Decision(candidates=lines, guards=[], load="", holds=False, summary="Made up.")
    made.writer.add_setup("settings/search/decision", {"decision.json": decision})
    for name, kind, ratio in (("bbr", "lossy", 7), ("small-buffer", "far", 0.1)):
        arms = [StoredArm(name=a, server="jsond", load=StoredTraffic(name=kind)) for a in "ab"]
        made.compare("distance", f"{name}-under-{kind}", ratio, role="variant", arms=arms)
    built = mkdocs_build(lab, lab / "site")
    assert built.returncode == 0, built.stderr
    return lab / "site"


def verdict(site, key):
    return read_page(site / f"settings/{key}.html").select_one(".rl-finding").text


def test_every_setting_but_those_of_policy_has_a_page(site):
    found = {page.stem for page in site.glob("settings/*.html")}
    assert found == {key for key, each in catalogue().items() if not each.policy}
    assert len(found) >= 40
    assert not dead_links(site / f"settings/{BBR}.html")
    assert not dead_links(site / "chapters/settings.html")


def test_a_page_gives_the_trade_or_says_why_there_is_none(site):
    assert verdict(site, BBR) == (
        "Depends on the traffic. Set to bbr: 7.0 times faster for far clients on a lossy path; "
        "19% lower peak rate at full load on a local link."
    )
    assert verdict(site, SACK).startswith("No effect seen.")
    cured = "Helps. Set to 1: requests stop failing behind a hole."
    assert verdict(site, "net.ipv4.tcp_mtu_probing") == cured
    assert "the whole machine" in verdict(site, "net.core.netdev_budget")
    assert "a back end that has stopped" in verdict(site, "net.ipv4.tcp_syn_retries")
    assert verdict(site, "net.ipv4.tcp_fack").startswith("No use")


def test_a_chapter_opens_with_its_greatest_gain_and_loss(site, visitor):
    page = visitor.open("chapters/distance.html")
    expect(page.locator(".rl-finding")).to_contain_text("Switching to BBR: 7.0 times")
    expect(page.locator(".rl-finding")).to_contain_text("64 KiB: 10 times")
    (chart,) = visitor.draw_charts()
    assert '"type":"log"' in (site / "chapters/distance.html").read_text()
    expect(chart).to_contain_text("for far clients on a lossy path")


def test_a_pasted_file_narrows_the_table_and_nothing_is_sent(visitor):
    page = visitor.open("chapters/settings.html")
    shown, box = (
        page.locator(".rl-settings tbody tr:visible td:first-child"),
        page.locator("textarea"),
    )
    every = shown.count()
    page.wait_for_load_state("networkidle")
    asked = len(visitor.requests)
    box.fill(
        f"\ufeff-net/ipv4/tcp_sack=0\r\n[sysctl]\n# net.core.somaxconn = 1\n; vm.swappiness=1\n"
        f"sudo sysctl -w '{BBR}=bbr'\nnet.ipv4.ip_forward = 1\n<img src=x onerror=alert(1)>"
    )
    expect(shown).to_have_text([BBR, SACK])
    said = "The table has 2 of your 3. Not listed: net.ipv4.ip_forward."
    expect(page.locator(".rl-paste [role=status]")).to_have_text(said)
    page.set_viewport_size({"width": 380, "height": 800})
    expect(shown).to_have_count(2)
    assert not visitor.scrolls_sideways()
    box.fill("")
    expect(shown).to_have_count(every)
    assert len(visitor.requests) == asked


@pytest.mark.parametrize("words", ["net.core.somaxconn", "somaxconn"])
def test_the_site_search_finds_a_key(visitor, words):
    page = visitor.open("index.html")
    page.locator(".md-search__input").press_sequentially(words)
    found = page.locator(".md-search-result__link[href*='settings/net.core.somaxconn.html']")
    expect(found.first).to_be_visible(timeout=30_000)


def test_the_usual_lines_are_a_sound_sysctl_file(tmp_path):
    (tmp_path / "usual.conf").write_text(usual_lines())
    entries = read_tuning_files([tmp_path / "usual.conf"])[0].entries
    assert len(entries) >= 20
    assert all(not e.rejected and e.value == catalogue()[e.key].usual for e in entries)
