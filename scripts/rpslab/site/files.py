"""The site's files that are not pages: raw data, plotly.js and the specs that load on demand."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from html import escape
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

# Tells a folder that a build may empty from one that it must not. It is written first.
MARK = ".rpslab-site"

ChapterPages = Mapping[tuple[str, str], str]  # the page that shows a run's chapter

_ON_DEMAND = re.compile(r'data-on-demand(?:="")?([^<>]*)><script[^<>]*>(.*?)</script>', re.DOTALL)
_BUILT = {"build", "target", "node_modules", "__pycache__"}
_LISTING = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{name}</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<body style="font:15px/1.8 system-ui,sans-serif;margin:2em;overflow-wrap:anywhere">
<nav>{above}</nav>{about}<ul>{items}</ul></html>
"""
_ARMS = """<p>Files named <b>a</b> are from before the change, and <b>b</b> from after it. A number
tells the trials apart, so a1 is the first before the change. Each folder named setup is one
repeat, with fresh servers. <a href="{home}data-format.html">The data format</a>.</p>"""


def plotly_js() -> Path:
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def move_out_specs(html: str, site: Path) -> str:
    """Write each on-demand spec to a script of its own, and leave its name in the page."""

    def moved(chart: re.Match[str]) -> str:
        name = hashlib.sha256(chart[2].encode()).hexdigest()[:16]
        file = site / "assets" / "figures" / f"{name}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'rpslab.specs["{name}"] = {chart[2]};\n', encoding="utf-8")
        return f'data-spec="{name}"{chart[1]}>'

    return _ON_DEMAND.sub(moved, html)


def publish(source: Path, path: str, site: Path, chapters: ChapterPages) -> None:
    """Copy a file or folder to `path`. Folders get an index: a static host makes none."""
    target = site / path
    if target.is_file() or (target / "index.html").exists():
        return
    if not source.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        return
    for child in source.iterdir():
        hidden = child.is_symlink() or child.name.startswith(".") or child.suffix == ".partial"
        if not (hidden or (child.name in _BUILT and not path.startswith("data/"))):
            publish(child, f"{path}/{child.name}", site, chapters)
    write_index(path, site, chapters)


def write_index(path: str, site: Path, chapters: ChapterPages) -> None:
    """List what has been published in a folder."""
    folder = site / path
    folder.mkdir(parents=True, exist_ok=True)
    items = "".join(
        f'<li><a href="{quote(child.name)}/index.html">{escape(child.name)}/</a>'
        if child.is_dir()
        else f'<li><a href="{quote(child.name)}">{escape(child.name)}</a>'
        for child in sorted(folder.iterdir())
        if child.name != "index.html"
    )
    parts = path.split("/")
    home = "../" * len(parts)
    above = [f'<a href="{home}index.html">rpslab</a>']
    above += [
        f'<a href="{"../" * (len(parts) - n)}index.html">{escape(name)}</a>'
        if parts[0] == "data"
        else escape(name)
        for n, name in enumerate(parts, 1)
    ]
    about = ""
    if path.startswith("data/runs/"):
        pages = {
            "The run's page": f"runs/{parts[2]}",
            "The chapter": chapters.get((parts[2], "".join(parts[3:4])), "").removesuffix(".md"),
        }
        about = "".join(
            f'<p><a href="{home}{quote(page)}.html">{text}</a></p>'
            for text, page in pages.items()
            if (site / f"{page}.html").exists()
        )
        if len(parts) > 4:
            about += _ARMS.format(home=home)
    listing = _LISTING.format(name=escape(path), above=" / ".join(above), about=about, items=items)
    (folder / "index.html").write_text(listing, encoding="utf-8")
