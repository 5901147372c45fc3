"""Building and serving the site from Python, as `mkdocs build` and `mkdocs serve` would."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import cast

from mkdocs.commands.build import build
from mkdocs.commands.serve import serve
from mkdocs.config import load_config
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import Abort, MkDocsException
from mkdocs.utils import CountHandler

from rpslab import caching
from rpslab.chapters.catalog import Entry
from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.site.chapters import chapter_uri
from rpslab.site.files import MARK
from rpslab.site.plugin import LabPlugin
from rpslab.store.runs import Run


@contextmanager
def _mkdocs(*talkative: str, quiet: bool = False) -> Iterator[CountHandler]:
    """Show and count MkDocs's warnings, and show the progress of the loggers named."""
    os.environ.setdefault("NO_MKDOCS_2_WARNING", "1")
    handler, log = logging.StreamHandler(), logging.getLogger("mkdocs")
    log.setLevel(logging.WARNING)
    handler.setLevel(logging.ERROR if quiet else logging.INFO)
    for name in ("mkdocs.plugins.rpslab", *talkative):
        logging.getLogger(name).setLevel(logging.INFO)
    faults = CountHandler(level=logging.WARNING)
    log.addHandler(handler)
    log.addHandler(faults)
    try:
        yield faults
    except Abort:
        raise LabError("The site could not be built, for the reason above.") from None
    except MkDocsException as error:
        raise LabError(f"The site could not be built. {error.message}") from None
    except OSError as error:
        raise LabError(f"The site could not be built or served: {error}.") from None
    finally:
        log.removeHandler(handler)
        log.removeHandler(faults)


@contextmanager
def _replacing(site: Path) -> Iterator[Path]:
    """A folder whose files take the place of the site's once it is whole, and not before."""
    fresh, old = site / ".building", site / ".replaced"
    try:
        yield fresh
        shutil.rmtree(old, ignore_errors=True)
        old.mkdir()
        (site / MARK).touch()
        for source, target in ((site, old), (fresh, site)):
            for path in list(source.glob("[!.]*")):
                path.rename(target / path.name)
    finally:
        for folder in (fresh, old):
            shutil.rmtree(folder, ignore_errors=True)


def site_folder(site_dir: str | Path | None) -> Path:
    """A relative `site_dir` counts from the lab's root."""
    site = (lab_root() / Path(site_dir or "site").expanduser()).resolve()
    if site.is_file() or (any(site.glob("[!.]*")) and not (site / MARK).exists()):
        raise LabError(
            f"{site} holds files that are not a site of this lab, and a build would delete them. "
            "Give --site-dir a new or empty folder."
        )
    return site


def _sources(root: Path, data: Path, config: MkDocsConfig) -> list[object]:
    """All that a build reads. A page may link to any file of the lab, and so publish it."""
    folders = {data, *(root / name for name in ("data", "docs", "notebooks", "scripts", "server"))}
    return [
        [caching.listing(folder) for folder in sorted(folders)],
        [path.read_bytes() for path in sorted(root.glob("[!.]*")) if path.is_file()],
        [version(name) for name in ("mkdocs", "mkdocs-material", "mkdocs-jupyter", "plotly")],
        [caching.own_code(), config.site_url, dict(config.extra)],
    ]


def build_site(data: Path, site_dir: str | Path | None = None) -> Path:
    """Returns the home page. A site that is up to date, and had no fault, is left as it is."""
    root, site = lab_root(), site_folder(site_dir)

    def receipt() -> Path:
        return root / ".cache" / "site" / caching.digest([sources, caching.listing(site)])

    with _mkdocs() as faults:
        config = load_config(str(root / "mkdocs.yml"), site_dir=str(site))
        config.extra["data"] = str(data)
        sources = _sources(root, data, config)
        if not receipt().exists():
            with _replacing(site) as fresh:
                config.site_dir = str(fresh)
                build(config)
            if not (faults.get_counts() or cast(LabPlugin, config.plugins["rpslab"]).left_out):
                caching.keep(receipt(), b"")
    return site / "index.html"


def build_page(run: Run, entry: Entry, site_dir: str | Path | None = None) -> Path:
    """Puts one chapter's page into the site, showing only this run, and leaves the rest as it is.

    It warns of nothing: its links may lead to pages that only a whole build makes.
    """
    site = site_folder(site_dir)
    with _mkdocs(quiet=True), tempfile.TemporaryDirectory() as scratch:
        data, fresh = Path(scratch, "data"), Path(scratch, "site")
        (data / "runs").mkdir(parents=True)
        (data / "runs" / run.id).symlink_to(run.folder)
        config = load_config(str(lab_root() / "mkdocs.yml"), site_dir=str(fresh))
        config.extra |= {"data": str(data), "only_chapter": entry.name}
        build(config)
        of_every_page = shutil.ignore_patterns("search", "sitemap.*")
        shutil.copytree(fresh, site, ignore=of_every_page, dirs_exist_ok=True)
    return (site / chapter_uri(entry)).with_suffix(".html")


def serve_site(data: Path, port: int) -> None:
    """Until Ctrl-C, on the loopback address, rebuilding when a page or notebook changes."""
    with _mkdocs("mkdocs.livereload"):
        serve(
            str(lab_root() / "mkdocs.yml"), dev_addr=f"127.0.0.1:{port}", extra={"data": str(data)}
        )
