"""The repository's own site, from whatever runs it holds. Nothing depends on how they came out."""

import csv
import gzip
import io
import json
import re
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from rpslab import load
from rpslab.chapters.catalog import read_catalog
from rpslab.root import lab_root
from site_support import dead_links, mkdocs_build, pages, read_page

pytestmark = pytest.mark.slow

CELLS_OFF_SCREEN = """() => [...document.querySelectorAll("article td")]
    .filter((cell) => cell.getBoundingClientRect().right > innerWidth)
    .map((cell) => cell.textContent)"""
BROKEN_WORDS = r"""() => [...document.querySelectorAll("article :is(th, td)")].flatMap((cell) => {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/(?<!\S)[A-Za-z]+(?!\S)/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    return broken;
})"""
# How far down the first chart's first mark begins, and the text that stands above that chart.
FIRST_CHART = """() => {
    const chart = document.querySelector(".rl-chart"), above = new Range();
    above.setStartBefore(document.querySelector("h1"));
    above.setEndBefore(chart);
    const marks = [...chart.querySelectorAll(".trace :is(.point, .js-line)")];
    return [Math.min(...marks.map((mark) => mark.getBoundingClientRect().top)), `${above}`];
}"""
NO_RESULT = ("Not measured", "No verdict", "Already set")
SHOWN_ROWS = """(table) => [...table.tBodies[0].rows].filter((row) => !row.hidden)
    .map((row) => [...row.cells].map((cell) => cell.textContent))"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    built = mkdocs_build(lab_root(), site)
    assert built.returncode == 0, built.stderr
    return site


def main_pages(site):
    """Without a chapter's pages for further runs, and with only some of the runs."""
    runs = sorted(site.glob("runs/*.html"))
    first = [page for page in pages(site) if page.parent.name != "runs" and "." not in page.stem]
    return [page.relative_to(site).as_posix() for page in first + runs[:3] + runs[-2:]]


def test_every_page_draws_its_charts_and_fits_a_phone(visitor, site):
    visitor.page.set_viewport_size({"width": 390, "height": 800})
    for name in main_pages(site):
        page = visitor.open(name)
        visitor.draw_charts()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert not visitor.scrolls_sideways(), name
        assert page.evaluate(CELLS_OFF_SCREEN) == [], name
        assert page.evaluate(BROKEN_WORDS) == [], name


def test_each_measured_page_opens_with_a_short_answer_and_its_chart(visitor, site):
    measured = {chapter for run in load().opened for chapter in run.chapters} - {"compare"}
    names = [page for page in site.glob("chapters/*.html") if page.stem.split(".")[0] in measured]
    visitor.page.set_viewport_size({"width": 1280, "height": 800})
    faults, checked = [], 0
    for path in [site / "index.html", site / "chapters/intel-vs-graviton.html", *names]:
        if read_page(path).select_one(".rl-finding").text.startswith(NO_RESULT):
            continue
        page = visitor.open(path.relative_to(site).as_posix())
        page.locator(".rl-drawn").first.wait_for()
        mark, above = page.evaluate(FIRST_CHART)
        checked += 1
        if mark > 760 or above.replace("95% interval", "").count("%") > 5:
            faults.append((path.name, mark, above))
    assert faults == []
    assert checked > 25


def test_no_page_shows_what_was_meant_for_its_authors(site):
    for page in pages(site):
        text = read_page(page).select_one("article").text
        assert not re.search("result above|None of 0|papermill .*<lab>", text), page.name


def csv_of(link):
    return list(csv.DictReader(io.StringIO(unquote(link.partition(",")[2]))))


def test_table_csv_and_caption_follow_every_menu(visitor, site):
    tried = 0
    for name in (name for name in main_pages(site) if '"menus":' in (site / name).read_text()):
        visitor.open(name)
        for chart in visitor.draw_charts():
            caption, below = (
                chart.locator(f"xpath={way}-sibling::*[1]") for way in ("preceding", "following")
            )
            for menu in chart.locator("select").all():
                label, choice = menu.get_attribute("aria-label"), menu.locator("option").last
                menu.select_option(value := choice.get_attribute("value"))
                expect(caption).to_contain_text(f"{label}: {value}")
                lines = csv_of(below.locator("a[download]").get_attribute("href"))
                rows = below.locator("table").evaluate(SHOWN_ROWS)
                assert {line[label] for line in lines} <= {value}, name
                assert len(rows) == len(lines)
                assert all(value in row for row in rows), name
                tried += bool(rows)
    assert tried >= 7


def test_every_named_frame_has_samples_or_is_said_to_be_absent(site):
    checked = 0
    for page in site.glob("chapters/*.html"):
        article = read_page(page).select_one("article")
        heading, chart = article.select_one("#the-flame-graph"), article.select_one("[data-spec]")
        if not (heading and chart):
            continue
        script = (site / f"assets/figures/{chart['data-spec']}.js").read_text()
        spec = json.loads(script.partition(" = ")[2].rstrip(";\n"))
        sampled = {name for profile in spec["profiles"] for name in profile["tree"]["names"]}
        named = set(spec["frames"])
        for tag in heading.find_next_siblings():
            if "rl-source" in tag.get("class", []):
                break
            named |= {c.text for c in tag.select("code") if re.fullmatch(r"\w*_\w*", c.text)}
        said = " ".join(t.text for t in chart.parent.select("tr, .rl-note") if "absent" in t.text)
        assert [name for name in named - sampled if name not in said] == [], page.name
        checked += len(named)
    assert checked > 20


def test_pages_are_small_and_their_links_alive(site):
    titles = []
    for page in pages(site):
        text = page.read_text(encoding="utf-8")
        assert dead_links(page) == [], page.name
        assert len(gzip.compress(text.encode())) < 300_000, page.name
        assert str(lab_root()) + "/" not in text, page.name
        assert not re.search(r"<td>.*\\\|", text), page.name
        titles += re.findall(r"<title>(.*?)<", text)[:1] * (page.parent.name == "runs")
    assert len(set(titles)) == len(titles)
    assert (site / "search/search_index.json").stat().st_size < 1_000_000


def test_every_chapter_leads_with_its_finding_and_says_how_to_rerun_it(site):
    for entry in read_catalog():
        article = read_page(site / "chapters" / f"{entry.name}.html").select_one("article")
        opening = [each.get("class") for each in article.select("p", limit=2)]
        assert ["rl-finding"] in opening, entry.name
        elsewhere = f"scripts/lab run {entry.name} --server-host" in article.text
        assert elsewhere or f"papermill notebooks/{entry.path.name} out.ipynb" in article.text
        assert elsewhere or not article.select_one(".rl-finding").text.startswith(
            "Not measured here"
        )
        assert (site / "notebooks" / entry.path.name).read_bytes() == entry.path.read_bytes()


def test_each_runs_page_and_the_one_csv_hold_every_result(site):
    rows = load().comparisons
    every = csv_of(read_page(site / "runs.html").select_one("[download='all-results.csv']")["href"])
    assert [(r["Run"], r["Machine"]) for r in every] == [*zip(rows.run, rows.machine, strict=True)]
    for run, own in rows.groupby("run"):
        lines = csv_of(read_page(site / f"runs/{run}.html").select_one("a[download]")["href"])
        assert {line["Comparison"] for line in lines} >= set(own.comparison)
        assert all(run in line["Origin"] and line["Compares"] for line in lines)


def test_the_io_uring_page_shows_every_machines_result(site):
    caption = read_page(site / "chapters/io-uring.html").select_one(".rl-caption").text
    machines = load().effects.query("comparison == 'io-uring' and role == 'round'").machine
    assert len(machines) > 1
    assert all(machine in caption for machine in machines)


def test_search_works_from_a_file(visitor, site):
    run = load().ids[0]
    visitor.address = f"{site.as_uri()}/"
    page = visitor.open("index.html")
    wanted = {"conntrack": "netfilter", "contribute": "contributing", "limitations": "limits"}
    for words, name in (wanted | {"hosts.toml": "ssh", run: run}).items():
        page.locator(".md-search__input").fill("")
        page.locator(".md-search__input").press_sequentially(words)
        page.locator(f'.md-search-result a[href*="{name}.html"]').first.wait_for(timeout=20_000)
