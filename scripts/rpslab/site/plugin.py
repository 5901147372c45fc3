"""All of the MkDocs glue. Moving to another site generator means replacing this file."""

import logging
import os
import posixpath
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from jinja2 import Environment
from markdown import Extension, Markdown
from markdown.treeprocessors import Treeprocessor
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.livereload import LiveReloadServer
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.site import files as site_files
from rpslab.site.chapters import chapter_uri
from rpslab.site.contents import gather, gather_one, navigation
from rpslab.site.links import Links
from rpslab.site.page import filled
from rpslab.store.price_list import price_list

log = logging.getLogger("mkdocs.plugins.rpslab")

# Folders whose sound members are all published; a link to one must not bring the damaged too.
_COLLECTIONS = ("data/runs", "data/imported", "data")


def _nearest_lab() -> Path | None:
    try:
        return lab_root()
    except LabError:
        return None


class _MarkdownLinks(Extension, Treeprocessor):
    """Rewrites a page's links just before MkDocs checks them."""

    links: Links
    folder = page = ""

    def extendMarkdown(self, md: Markdown) -> None:
        md.treeprocessors.register(self, "rpslab-links", 1)

    def run(self, root: Element) -> None:
        for anchor in root.iter("a"):
            anchor.set(
                "href", self.links.in_markdown(anchor.get("href", ""), self.folder, self.page)
            )


class LabPlugin(BasePlugin):  # type: ignore[type-arg,no-untyped-call]
    """Adds the chapters, runs and raw files. `extra.data` names another data folder.

    With `extra.only_chapter` it writes that one page, and the files that it links to.
    """

    def on_config(self, config: MkDocsConfig) -> None:
        self._root = Path(config.config_file_path).resolve().parent
        if self._root != _nearest_lab():  # as after `mkdocs build -f elsewhere/mkdocs.yml`
            os.environ["RPSLAB_ROOT"] = str(self._root)
        self._data = self._root / config.extra.get("data", "data")
        self._only = config.extra.get("only_chapter", "")
        self._rewriter = _MarkdownLinks()
        config.markdown_extensions.append(self._rewriter)  # type: ignore[arg-type]

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        def url(uri: str) -> str:
            return File(uri, None, config.site_dir, config.use_directory_urls).url

        Path(config.site_dir).mkdir(parents=True, exist_ok=True)
        Path(config.site_dir, site_files.MARK).touch()
        try:
            price_list()  # users edit it, so refuse a bad one before minutes of replaying
            repository = config.extra.get("repository", "")
            self._contents = contents = (
                gather_one(self._root, self._data, self._only)
                if self._only
                else gather(self._root, self._data, url, repository)
            )
        except LabError as error:
            raise PluginError(str(error)) from None
        for name, reason in contents.left_out.items():
            log.info("Left out %s: %s", name, reason)  # a warning would stop a strict build
        for failure in contents.failures:
            log.warning(failure)

        written = [file.src_uri for file in files.documentation_pages()]
        config.nav = config.nav or navigation(contents.entries, written)
        for uri, page in contents.pages.items():
            inclusion = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, uri, content=page.markdown, inclusion=inclusion))
        plotly = str(site_files.plotly_js())
        files.append(File.generated(config, "assets/plotly.min.js", abs_src_path=plotly))

        pages = {f"docs/{uri}": uri for uri in [*written, *contents.pages]}
        pages |= {f"notebooks/{e.path.name}": chapter_uri(e) for e in contents.entries}
        self._links = self._rewriter.links = Links(self._root, self._data, pages, url)
        return files

    @property
    def left_out(self) -> dict[str, str]:
        return self._contents.left_out

    def _is_passed_over(self, file: File) -> bool:
        return bool(self._only) and file.src_uri != f"chapters/{self._only}.md"

    def on_page_read_source(self, /, *, page: Page, config: MkDocsConfig) -> str | None:
        """Of a page that will not be written, the navigation needs only the title."""
        title = re.search(r"^# .*", page.file.content_string, re.MULTILINE)
        return title[0] if title and self._is_passed_over(page.file) else None

    def on_env(self, env: Environment, /, *, config: MkDocsConfig, files: Files) -> None:
        for file in filter(self._is_passed_over, files.documentation_pages()):
            file.inclusion = InclusionLevel.EXCLUDED

    def on_page_markdown(
        self, markdown: str, /, *, page: Page, config: MkDocsConfig, files: Files
    ) -> None:
        uri = self._rewriter.page = page.file.src_uri
        made = uri in self._contents.pages
        self._rewriter.folder = "notebooks" if made else posixpath.dirname(f"docs/{uri}")

    def on_page_content(
        self, html: str, /, *, page: Page, config: MkDocsConfig, files: Files
    ) -> str:
        uri = page.file.src_uri
        made = self._contents.pages.get(uri)
        slots = made.slots if made else self._contents.slots.get(uri, {})
        # GitHub needs a | in a table's code to be escaped, and Python-Markdown keeps the backslash.
        html = re.sub(r"<td.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)
        html = filled(html, {name: self._links.in_slot(slot) for name, slot in slots.items()})
        return site_files.move_out_specs(self._links.finished(html, uri), Path(config.site_dir))

    def on_post_build(self, *, config: MkDocsConfig) -> None:
        site, showing = Path(config.site_dir), self._contents.showing
        for folder in self._contents.raw_folders:
            site_files.publish(folder, f"data/{folder.parent.name}/{folder.name}", site, showing)
        for path in sorted({"data/published", *self._links.wanted}.difference(_COLLECTIONS)):
            site_files.publish(self._links.source(path), path, site, showing)
        for path in () if self._only else _COLLECTIONS:
            site_files.write_index(path, site, showing)
        for message in self._links.dead:
            log.warning(message)

    def on_serve(
        self, server: LiveReloadServer, /, *, config: MkDocsConfig, builder: object
    ) -> None:
        server.watch(str(self._root / "notebooks"))
