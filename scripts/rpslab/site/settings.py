"""A page for each setting, from the catalogue and the run that the settings chapter shows."""

from html import escape

from rpslab.analysis.tables import Tables
from rpslab.chapters.catalog import Entry
from rpslab.charts.columns import listed
from rpslab.model.catalogue import KnownSetting
from rpslab.site.page import Page, output
from rpslab.views import Findings, by_traffic, code, finding, note, paragraph, strong
from rpslab.views.headline import traffic_words
from rpslab.views.settings import SettingResults, setting_uri, with_a_page


def setting_pages(entry: Entry, lab: Tables) -> dict[str, Page]:
    assert entry.round
    found = Findings(next(iter(lab.showing(entry.name)), None), entry.round)
    results = SettingResults(found)
    return {setting_uri(each.key): _page(each, entry, found, results) for each in with_a_page()}


def _page(setting: KnownSetting, entry: Entry, found: Findings, results: SettingResults) -> Page:
    page = Page()
    page.write("---\nhide: [navigation, toc]\n---")
    page.write(f"# {setting.key}")
    # The short name is here so that a search for it finds the page.
    does = f"{setting.does[0].lower()}{setting.does[1:]}"
    page.show(f'<p class="rl-lede"><code>{setting.key.split(".")[-1]}</code> {escape(does)}</p>')
    short, why = results.verdict(setting)
    view = finding(strong(f"{short}."), f" {why}")
    if len(own := results.of(setting)):
        view += by_traffic.effects_chart(own, found.origins)
        view += note("That is for jsond, the lab's own server. Yours may gain or lose more.")
    page.show(output(view))

    meant = listed(map(traffic_words, setting.traffic))
    facts = {
        "Default": ". ".join(filter(None, [setting.default, setting.default_varies])),
        "Some files set": setting.usual,
        "Kernels": "" if setting.removed else setting.kernels,
        "It can matter": meant if setting.traffic else "",
        "Before you set it": setting.depends_on,
        "It goes with": setting.pair,
        "Risk": setting.risk,
    }
    if any(facts.values()):
        page.write("## What to know")
    for name, text in facts.items():
        if text:
            page.show(paragraph(strong(f"{name}: "), text).html)
    if setting.command:
        page.write("## Is it the limit on your host?")
        page.show((code(setting.command) + paragraph(setting.reading)).html)
    page.show(output(note(f"In Linux's source: {listed(setting.sources)}.")))
    page.write(f"[All the settings]({entry.path.name})")
    return page
