"""The catalogue beside a search of its usual values: a verdict for each setting, and the index."""

import pandas as pd

from rpslab.charts import columns
from rpslab.model.catalogue import KnownSetting, catalogue
from rpslab.model.traffic_files import built_in_traffic
from rpslab.views import by_traffic, headline
from rpslab.views.cells import Cell, Value, mono, strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, finding, folded, markup, note
from rpslab.views.figures import caption
from rpslab.views.tabular import table

# settings.js shows the box, so that it is absent where it could do nothing.
_PASTE_BOX = """<div class="rl-paste" hidden><label for="rl-paste">Paste your sysctl file to see
only its settings. Nothing is sent anywhere.</label><textarea id="rl-paste" rows="2"
spellcheck="false" autocomplete="off" placeholder="net.core.somaxconn = 65535"></textarea>
<p class="rl-note" role="status"></p></div>"""


def with_a_page() -> list[KnownSetting]:
    return [each for each in catalogue().values() if not each.policy]


def setting_uri(key: str) -> str:
    return f"settings/{key}.md"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


class SettingResults:
    def __init__(self, found: ChapterData) -> None:
        self.effects = by_traffic.line_effects(found)
        self.lines = {r.key: r for r in found.tables.real(found.tables.candidates).itertuples()}

    def of(self, setting: KnownSetting) -> pd.DataFrame:
        return self.effects[self.effects.key == setting.key]

    def verdict(self, setting: KnownSetting) -> tuple[str, str]:
        """In a few words, and then the figures or the reason."""
        own, line = self.of(setting), self.lines.get(setting.key)
        if moved := by_traffic.largest(own):
            short = {"faster": "Helps", "slower": "Harms"}[moved[0].verdict]
            said = f"Set to {moved[0].value}: {'; '.join(map(by_traffic.in_words, moved))}."
            return "Depends on the traffic" if moved[1:] else short, said
        if own.ratio.notna().any() and line:
            short = "Never reached" if line.status == "not-exercised" else "No effect seen"
            return short, f"It was set to {line.value}. {line.reason}"
        if setting.removed:
            return "Removed from Linux", _sentence(setting.removed)
        if setting.inert:
            since = f" since Linux {setting.inert_since}" if setting.inert_since else ""
            return f"No use to a TCP server{since}", _sentence(setting.inert)
        if line and line.status == "needs-host":
            return "Not measured", "It changes the whole machine, which this run could not do."
        if line:
            return "Not measured", str(line.reason)
        if setting.beyond_the_lab:
            meant = f"It is meant for {setting.beyond_the_lab}."
            return "Not measured", f"{meant} The lab does not test that."
        if not setting.usual:
            return "Not measured", "The lab knows of no other value that is worth trying."
        return "Not measured yet", "No stored run has tried it."


def _effect(own: pd.DataFrame, kind: str) -> Value:
    for row in own[own.traffic == kind].itertuples():
        if row.verdict in by_traffic.MOVED:
            text = columns.text(row.ratio, columns.scale("times")) or str(row.note)
            return Cell(text, style=f"verdict {row.verdict!s}")
        return Cell("none seen" if pd.notna(row.ratio) else "no verdict", style="verdict")
    return ""


def index(found: ChapterData) -> View:
    """One table of settings against traffic, with those that had an effect first."""
    results = SettingResults(found)
    kinds = [kind for kind in built_in_traffic() if kind in set(results.effects.traffic)]
    kinds.sort(key=lambda kind: kind != "full-load")
    moved = set(results.effects.key[results.effects.verdict.isin(by_traffic.MOVED)])
    tried = set(results.effects.key[results.effects.ratio.notna()]) | moved
    rows: list[list[Value]] = [
        [
            mono(each.key, link=f"../docs/{setting_uri(each.key)}"),
            str(results.lines[each.key].value) if each.key in tried else "",
            results.verdict(each)[0],
            *(_effect(results.of(each), kind) for kind in kinds),
        ]
        for each in sorted(with_a_page(), key=lambda s: (s.key not in moved, s.key not in tried))
    ]
    titles = [
        "Setting",
        "Value tried",
        "Verdict",
        *(k.replace("-", " ").capitalize() for k in kinds),
    ]
    grid = table(titles, rows, csv_name="settings")
    view = markup(_PASTE_BOX)
    if tried:
        count = f"Of {len(tried)} settings that were measured, {len(moved)} made a difference."
        view = finding(strong(count)) + view + caption("Speed with each setting", found.origins)
        view += note("2× is twice as fast, and 0.5× half as fast. An empty cell was not tried.")
        meanings = (
            [title, headline.traffic_words(k)] for title, k in zip(titles[3:], kinds, strict=True)
        )
        view += folded("What the columns mean", table(["Column", "Measured"], meanings))
    else:
        view = headline.status(found) + view
    return view + markup(f'<div class="rl-settings">{grid.html}</div>', str(grid))
