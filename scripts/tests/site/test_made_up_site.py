"""A small lab with made-up runs, so that what each page must show is known."""

import io
import re
import shlex
import shutil
from collections import Counter

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from lab_support import lab as run_lab
from made_up_runs import NETFILTER, MadeUpRun, ec2_run
from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.site.build import build_site
from rpslab.store.importing.imports import Labels, from_file
from rpslab.store.importing.spare_cores import read_checkout
from site_support import dead_links, mkdocs_build, pages, read_page
from spare_cores_checkout import made_up_checkout

LABEL = '<script>alert(1)</script><img src=x onerror="alert(2)"> $(reboot) **[a](b)**'
COPIED = [
    *("mkdocs.yml", "docs/index.md", "docs/runs.md", "docs/credits.md"),
    *("notebooks/19-articles.ipynb", "notebooks/30-intel-vs-graviton.ipynb"),
]
STUBS = [
    *("importing", "glossary", "limits", "server", "contributing"),
    *("ssh", "aws", "data-format", "tune", "targets", "diagnose", "method", "x86-and-arm"),
]
REPOSITORY = "https://example.org/someone/lab"
REPORT = "1 threads and 2 connections\n1000 requests in 1.00s\nRequests/sec: 1000.00"
PROSE = """# Netfilter

!!! note
    See [the processors](30-intel-vs-graviton.ipynb) and [credits](../docs/credits.md).
"""
expect.set_options(timeout=15_000)


def write_chapter(lab, *more):
    cells = [
        new_markdown_cell(PROSE),
        new_code_cell('replay = ""', metadata={"tags": ["parameters"]}),
        new_code_cell(f"ROUND = {NETFILTER!r}", metadata={"tags": ["round"]}),
        new_code_cell(
            "from rpslab.chapters.chapter import Chapter\n"
            'found = Chapter("netfilter", globals()).measure(ROUND)'
        ),
        *map(new_code_cell, ["found.chart()", "found.explain()", "found.flame_graph()", *more]),
    ]
    nbformat.write(new_notebook(cells=cells), lab / "notebooks/04-netfilter.ipynb")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = tmp_path_factory.mktemp("lab")
    for name in ("docs/assets", "data/published"):
        shutil.copytree(lab_root() / name, lab / name)
    (lab / "notebooks").mkdir()
    for name in COPIED:
        shutil.copy(lab_root() / name, lab / name)
    for name in STUBS:
        (lab / f"docs/{name}.md").write_text(f"# {name}\n\n## A run\n\n## Spare Cores")
    write_notebook(lab / "notebooks/15-all-together.ipynb", [("markdown", "# The ladder")])
    write_notebook(lab / "notebooks/26-real-service.ipynb", [("markdown", "# A service")])
    write_notebook(lab / "notebooks/29-settings.ipynb", [("markdown", "# The settings")])
    write_chapter(lab, "import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[1, 2])).show()")

    data = lab / "data"
    MadeUpRun(data, 1).compare("netfilter", ratio=1.25)
    labelled = {"label": "=1+1", "server": LABEL, "parameters": {"server_cmd": LABEL}}
    MadeUpRun(data, 2, {"processor": LABEL}, **labelled).compare("netfilter", ratio=0.9)
    damaged = MadeUpRun(data, 3).compare("netfilter", ratio=2).run
    (damaged.folder / "netfilter/netfilter/setup-01/a.wrk.txt").write_text("cut")
    MadeUpRun(data, 4, label=LABEL).compare("compare", ratio=1.1, role="compare")
    MadeUpRun(data, 7, profile="smoke").compare("netfilter", ratio=3)
    MadeUpRun(data, 8).compare("netfilter", ratio=3, jitter=[1, 1])
    MadeUpRun(data, 9).compare("tune", "screen", role="screen", contrasts={})
    for instance, spread in enumerate((0.99, 1, 1.01)):
        ec2_run(data, 10 + instance, "intel", 500_000 * spread, 800_000 * spread)
        ec2_run(data, 20 + instance, "graviton", 525_000 * spread, 1_000_000 * spread)
    read_checkout(made_up_checkout(tmp_path_factory.mktemp("spare-cores")))[0].save(data)
    for text in (REPORT, f"main;{LABEL} 5\nmain;work 9\n"):
        from_file(io.StringIO(text), Labels(machine=LABEL))[0][0].save(data)
    return lab


@pytest.fixture(scope="module")
def site(lab):
    built = mkdocs_build(lab, lab / "site", REPOSITORY_URL=REPOSITORY)
    assert built.returncode == 0, built.stderr
    return lab / "site"


def article(site, name):
    return read_page(site / name).select_one("article")


def test_the_home_page_answers_and_each_row_leads_to_its_chapter(visitor):
    page = visitor.open("index.html")
    expect(page.locator(".rl-finding").first).to_contain_text("Netfilter gained 25%")
    expect(page.locator("article")).to_contain_text(f"git clone {REPOSITORY}")
    row = visitor.draw_charts()[0].locator(".ytick text")
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    box = row.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("h1")).to_contain_text("Netfilter")
    expect(page.locator(".rl-finding")).to_contain_text("25% faster")
    page.locator(".rl-switch a").click()
    expect(page.locator(".rl-finding")).to_contain_text("10% slower")


def test_one_switch_shows_all_the_code(visitor):
    page = visitor.open("chapters/netfilter.html")
    expect(page.locator(".rl-source:visible")).to_have_count(0)
    page.get_by_label("Show the notebook's code").check()
    expect(page.locator(".rl-source:visible")).to_have_count(7)
    expect(page.locator(".rl-source").nth(1)).to_contain_text("nf_hook_slow")


def test_a_chapter_is_an_article(site):
    chapter = article(site, "chapters/netfilter.html")
    links = [link["href"] for link in chapter.select(".admonition a")]
    assert links == ["intel-vs-graviton.html", "../credits.html"]
    assert len(chapter.select(".rl-chart")) == 4  # the last is a bare plotly figure
    assert [link for page in pages(site) for link in dead_links(page)] == []


def test_a_flame_graph_loads_on_demand_zooms_and_searches(visitor):
    visitor.page.set_viewport_size({"width": 1280, "height": 500})
    page = visitor.open("chapters/netfilter.html")
    page.locator(".rl-drawn").first.wait_for()
    assert not [url for url in visitor.requests if "/figures/" in url]
    graph = visitor.draw_charts()[2]
    assert Counter(url.rpartition("/")[2] for url in visitor.requests)["plotly.min.js"] == 1

    graph.get_by_role("searchbox").fill("nf_hook|ipt_")
    expect(graph.get_by_role("status")).to_contain_text("25.0% in Before, 0.0% in After")
    for query, share in (("[unknown]", "0.0% in Before, 1.0%"), (" parse ", "20.0% in Before")):
        graph.get_by_role("searchbox").fill(query)
        expect(graph.get_by_role("status")).to_contain_text(share)
    graph.locator(".slice", has_text="nf_hook_slow").click()
    expect(graph.locator(".slice")).to_have_text(["nf_hook_slow", "ipt_do_table"])
    graph.get_by_role("button", name="Reset zoom").click()
    expect(graph.locator(".slice", has_text="parse")).to_have_count(1)
    graph.get_by_role("button", name="After").click()
    expect(graph.locator(".slice", has_text="nf_hook_slow")).to_have_count(0)


def test_a_flame_graph_takes_the_keyboard_and_keeps_its_zoom(visitor):
    page = visitor.open("chapters/netfilter.html")
    graph = visitor.draw_charts()[2]
    graph.locator(".rl-plot").focus()
    for key in ["ArrowDown"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(graph.locator(".rl-detail")).to_contain_text("send: 80.0% of samples")
    graph.get_by_role("button", name="After").click()
    expect(graph.locator(".rl-detail")).not_to_contain_text("80.0%")
    expect(graph.locator(".slice")).to_have_text(["send", "do_syscall_64", "tcp_sendmsg"])
    graph.get_by_role("button", name="Difference").click()
    expect(graph.get_by_role("status")).to_contain_text("cost less per request")
    graph.locator(".rl-plot").press("Escape")
    expect(graph.locator(".slice", has_text="tcp_sendmsg")).to_have_count(1)
    expect(graph.locator(".slice", has_text="parse")).to_have_count(1)


def chart_titled(visitor, title):
    charts = visitor.draw_charts()
    return next(each for each in charts if each.get_attribute("aria-label").startswith(title))


def test_on_a_phone_a_tap_gives_the_row_under_the_finger(visitor):
    visitor.page.set_viewport_size({"width": 390, "height": 800})
    page = visitor.open("chapters/intel-vs-graviton.html")
    explorer = chart_titled(visitor, "Each server on both processors")
    name = explorer.locator(".annotation", has_text="nginx")
    name.evaluate("name => name.scrollIntoView({block: 'center'})")
    box = name.bounding_box()
    page.mouse.click(250, box["y"] + box["height"] / 2)
    expect(explorer.locator(".hoverlayer")).to_contain_text("Server: nginx")


def test_the_explorer_follows_its_controls_the_address_and_the_theme(visitor):
    page = visitor.open("chapters/intel-vs-graviton.html")
    explorer = chart_titled(visitor, "Each server on both processors")
    plot, below = explorer.locator(".rl-plot"), explorer.locator("xpath=following-sibling::*[1]")
    expect(plot).to_contain_text("952,031")
    explorer.get_by_label("Step").select_option("9: performance kernel, tuned")
    explorer.get_by_label("Measure").select_option("Gain over the baseline")
    expect(plot).to_contain_text("+42.8%")
    explorer.get_by_role("button", name="nginx").click()
    page.reload()
    expect(plot.locator(".ytick")).to_have_text(["nginx"])
    expect(below.locator("tbody tr:not([hidden])")).to_have_count(2)
    assert below.locator("a[download]").get_attribute("href").count("nginx") == 2
    expect(page.locator(".rl-caption", has_text="on both processors")).to_contain_text(
        "Server: nginx"
    )
    following = chart_titled(visitor, "One server, step by step")
    expect(following.get_by_label("Server")).to_have_value("nginx")
    expect(following.locator(".rl-plot")).to_contain_text("0: baseline (Graviton2 +")
    page.go_back()
    expect(plot).to_contain_text("+42.8%")

    tick = explorer.locator(".ytick text").first
    light = tick.evaluate("text => text.style.fill")
    page.get_by_title("Switch to dark mode").click()
    expect(tick).not_to_have_css("fill", light)


def test_the_answer_per_dollar_follows_the_readers_prices(visitor):
    page = visitor.open("chapters/intel-vs-graviton.html")
    said, price = page.locator(".rl-prices output"), page.get_by_label("c6gn.xlarge")
    expect(page.locator(".rl-finding")).to_contain_text("for 10 of 12")
    expect(said).to_contain_text("wins for 10, Intel for 0, and 2 tie")
    price.fill("0.2268")  # the same as Intel's, so that speed alone decides
    expect(said).to_contain_text("wins for 1, Intel for 3, and 8 tie")
    price.fill("0")
    expect(said).to_contain_text("above zero")


def test_both_processors_measured_runs_stand_beside_the_published_ones(visitor):
    page = visitor.open("chapters/intel-vs-graviton.html")
    charts = {chart.get_attribute("aria-label")[:12]: chart for chart in visitor.draw_charts()}

    def rows(title):
        caption = page.locator(".rl-caption", has_text=title)
        found = caption.locator("xpath=following-sibling::*[1]//tbody/tr").all_inner_texts()
        return [" | ".join(row.split("\t")) for row in found]

    sources = [
        f"{p}, {o}" for o in ("measured", "published") for p in ("Graviton2", "Intel Ice Lake")
    ]
    assert sorted(charts["Fei's steps,"].locator(".legendtext").all_text_contents()) == sorted(
        sources
    )
    assert [
        row for row in rows("Fei's findings") if "on Graviton2" in row and "+90.5% | held" in row
    ]

    verdicts = "\n".join(rows("One machine against another"))
    assert "jsond | tuned | Requests a second | +25.0% | +22.2% | +27.9% | faster" in verdicts
    assert re.search(r"jsond \| tuned \| Requests per dollar \| \+64.1% .* cheaper", verdicts)
    assert re.search(r"nginx \| untuned \| Requests a second \| \+5.0% .* faster", verdicts)

    rates = charts["Rough rates,"]
    rates.get_by_label("State").select_option("tuned")
    for said in ("jsond", "nginx", "Neoverse-N1", "Intel Xeon"):
        expect(rates.locator(".rl-plot")).to_contain_text(said)
    expect(charts["Imported clo"]).to_contain_text("1,000")

    page = visitor.open("chapters/articles.html")
    assert visitor.draw_charts()
    expect(page.locator(".rl-finding").first).to_contain_text("(+90.5%)")


def test_one_choice_compares_two_instance_types_or_two_machines(visitor):
    visitor.open("chapters/intel-vs-graviton.html")
    charts = {chart.get_attribute("aria-label")[:12]: chart for chart in visitor.draw_charts()}
    pair = charts["One Intel ty"]
    expect(pair.locator(".rl-plot")).to_contain_text("+50.0%")
    pair.get_by_label("Pair").select_option("c5.xlarge and c8g.xlarge")
    expect(pair.locator(".rl-plot")).to_contain_text("+200%")
    expect(pair.locator(".rl-plot")).to_contain_text("no figure*")
    for said in ("Neoverse-N1", "Intel Xeon", "nginx, tuned"):
        expect(charts["CPU time for"].locator(".rl-plot")).to_contain_text(said)


def test_labels_stay_text(visitor, site):
    other = "chapters/netfilter.run-20260101-000002-test.html"
    for name in ("index.html", "runs.html", "runs/run-20260101-000004-test.html", other):
        page = visitor.open(name)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        visitor.draw_charts()
        assert LABEL in page.locator("article").inner_text()
        assert page.locator("article img").count() == 0
    command = article(site, other).select("pre")[-2].text
    assert shlex.split(command)[-2:] == ["server_cmd", LABEL]
    assert "%27%3D1%2B1" in article(site, "runs.html").select_one("a[download]")["href"]  # '=1+1


def test_a_damaged_run_is_named_and_left_out(site):
    [named] = article(site, "runs.html").select(".rl-warning")
    assert "run-20260101-000003-test is left out. netfilter/netfilter/setup-01/a.wrk" in named.text
    assert not list(site.glob("**/*000003*"))


def test_the_runs_page_leads_to_what_differs_between_machines(site):
    links = article(site, "runs.html").select("a")
    [link] = [a["href"] for a in links if "c6in.xlarge) against Neoverse" in a.text]
    differences = article(site, link).text
    assert "aarch64" in differences
    assert "kernel" not in differences
    assert "1 of 3 effects differ" in differences


def test_a_run_with_no_ratio_has_a_page_and_compare_has_flame_graphs(site):
    assert "no pair to judge" in article(site, "runs/run-20260101-000009-test.html").text
    assert article(site, "runs/run-20260101-000004-test.html").select("[data-spec]")


def test_a_raw_listing_leads_up_to_its_run_and_chapter(site):
    listing = site / "data/runs/run-20260101-000001-test/netfilter/netfilter/setup-01/index.html"
    assert dead_links(listing) == []
    for said in ("runs/run-20260101-000001-test.html", "chapters/netfilter.html", "a1 is"):
        assert said in listing.read_text()


def test_a_run_and_its_files_lead_to_the_page_that_shows_that_run(site):
    run = "run-20260101-000002-test"
    assert f"chapters/netfilter.{run}.html" in (site / f"runs/{run}.html").read_text()
    assert f"netfilter.{run}.html" in (site / f"data/runs/{run}/netfilter/index.html").read_text()
    displaced = site / "data/runs/run-20260101-000007-test/netfilter/index.html"
    assert "chapters/" not in displaced.read_text()


def test_an_interrupted_build_leaves_the_previous_site(lab, site):
    def files():
        return {path: path.stat().st_mtime_ns for path in site.rglob("*") if path.is_file()}

    before = files()
    write_chapter(lab, "import os, signal; os.kill(os.getppid(), signal.SIGTERM)")
    assert run_lab("site", cwd=lab, check=False).returncode == 130
    assert files() == before


def test_a_draft_is_marked_and_fails_the_strict_build(lab, site, tmp_path):
    write_chapter(lab)
    write_notebook(draft := lab / "notebooks/40-mine.ipynb", new_chapter("mine"))
    built = mkdocs_build(lab, tmp_path)
    draft.unlink()
    assert "40-mine.ipynb still has the template's prose" in built.stderr
    assert built.returncode != 0
    page = read_page(tmp_path / "chapters/mine.html")
    assert "This is a draft" in page.select_one("article").text
    assert "Contributed" in page.select_one(".md-nav--primary").text


def test_only_an_edited_notebook_is_replayed_and_its_failure_is_named(lab, site, tmp_path):
    write_chapter(lab, "1 / 0")
    built = mkdocs_build(lab, tmp_path)
    assert "Replaying 2 notebooks; 6 are unchanged" in built.stderr
    assert "04-netfilter.ipynb failed to replay: ZeroDivisionError" in built.stderr
    assert built.returncode != 0


def test_a_site_is_built_again_only_after_a_change_or_a_fault(tmp_path):
    shutil.copytree(lab_root() / "docs/assets", tmp_path / "docs/assets")
    shutil.copytree(lab_root() / "data/published", tmp_path / "data/published")
    shutil.copy(lab_root() / "mkdocs.yml", tmp_path)
    (tmp_path / "notebooks").mkdir()
    page = tmp_path / "docs/notes.md"

    def builds():
        return ["Replaying" in run_lab("site", cwd=tmp_path).stderr for _ in range(2)]

    page.write_text("# Notes")
    assert builds() == [True, False]
    (tmp_path / "site/notes.html").unlink()
    assert builds() == [True, False]
    page.write_text("# Notes\n\n[Dead](nowhere.md)")
    assert builds() == [True, True]


def test_a_folder_with_other_files_is_not_emptied(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(LabError, match="would delete"):
        build_site(tmp_path / "data", tmp_path)
    assert (tmp_path / "thesis.txt").exists()
