"""--report: one file that opens anywhere."""

import pytest

from lab_support import lab, refusal
from rpslab.cli.report import write_report
from rpslab.cli.run_report import search_report
from rpslab.store.records import Decision, StoredCandidate, StoredEffect
from rpslab.store.runs import open_run

pytestmark = pytest.mark.load

HOSTILE = '"></svg></td></title><script>alert(1)</script><img src=x.png>' + "W" * 90
RATIOS = {"slower": 0.1, "no-detectable-effect": 1, "faster": 10}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A real comparison, which also lends its machine and its load to a made-up search."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "json").write_text('{"message":"Hello, World!"}')
    command = f"python3 -m http.server -b {{host}} -d {folder} {{port}}"
    words = ["--profile", "smoke", "--traffic", "light-load", "--label", HOSTILE, "--data", folder]
    lab("compare", "--a", command, "--b", command, *words, "--report", folder / "compare.html")

    effects = [
        StoredEffect(verdict=verdict, ratio=r, low=r * 0.8, high=r * 2, about="on a lossy path")
        for verdict, r in RATIOS.items()
    ]
    effects.append(StoredEffect(verdict="slower", note="broke connections", about=HOSTILE))
    said = dict.fromkeys(("source", "key", "value", "reason", "risk"), HOSTILE)
    line = StoredCandidate(**said, status="depends", effects=effects)
    decision = Decision(candidates=[line], load="", summary=HOSTILE)
    run = open_run(folder, next((folder / "runs").iterdir()).name)
    write_report(folder / "tune.html", [search_report(run, decision, None)])
    return folder


@pytest.mark.parametrize("name", ["tune", "compare"])
@pytest.mark.parametrize(("scheme", "width"), [("light", 1100), ("dark", 1100), ("light", 360)])
def test_it_opens_from_a_file_and_text_stays_text(browser, compared, name, scheme, width):
    file, asked = compared / f"{name}.html", []
    size = {"width": width, "height": 700}
    with browser.new_context(offline=True, color_scheme=scheme, viewport=size) as context:
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.goto(file.as_uri())
        page.screenshot(path=compared / f"{name}-{scheme}-{width}.png", full_page=True)
        assert asked == [file.as_uri()]
        assert page.locator("script, img").count() == 0
        text = page.inner_text("body")
        assert HOSTILE in text
        assert "1 HTTP connection," in text
        assert " CPUs, Linux " in text
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background == "rgb(255, 255, 255)") == (scheme == "light")
        dots = [each.bounding_box()["x"] + 5 for each in page.locator("circle").all()]
        same = page.locator(".same").first.bounding_box()["x"]
    if name == "tune":  # on a log axis, a tenth and ten times are equally far from no change
        tenth, one, tenfold = dots
        assert one == pytest.approx(same, abs=1)
        assert tenfold - one == pytest.approx(one - tenth, abs=1)
    else:
        assert len(dots) == 1


@pytest.mark.parametrize("command", [["tune"], ["compare", "--a", "true", "--b", "true"]])
@pytest.mark.parametrize("name", [".", "notes.txt", "notes.txt/report.html"])
def test_a_file_that_cannot_take_it_is_refused_before_measuring(tmp_path, command, name):
    (tmp_path / "notes.txt").write_text("mine")
    said = refusal(*command, "--report", tmp_path / name, "--data", tmp_path / "data")
    assert "Cannot write the report" in said
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
