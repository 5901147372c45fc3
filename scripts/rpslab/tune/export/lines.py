"""What every exported file shares: its header, and each knob's evidence."""

import textwrap
from collections.abc import Callable

from rpslab.analysis.advice import Advice, Item
from rpslab.analysis.verdicts import control_warning
from rpslab.model.setting import Setting
from rpslab.store.runs import Run

_CAVEATS = {
    "articles": "That run's baseline was constructed, in network namespaces joined by veth: it is "
    "not this host as found. Measure on the real hosts (--target ssh) first.",
    "host": "That run started from a copy of its machine's network settings, in namespaces joined "
    "by veth, with no real NIC. Measure on the real hosts (--target ssh) first.",
}


def stock_caveat(run: Run) -> str:
    return _CAVEATS.get(run.manifest.start_from, "")


def comment(text: str) -> list[str]:
    """Wrapping also folds line breaks, so that no text can escape its comment."""
    return [
        f"# {line}" for line in textwrap.wrap(" ".join(text.split()), 96, break_on_hyphens=False)
    ]


def header(advice: Advice) -> list[str]:
    run = advice.run
    lines = comment(
        f"Written by rpslab from {run.id}, measured on {run.machine} with the server "
        f"{run.manifest.server}. {advice.summary}"
    )
    if caveat := stock_caveat(run):
        lines += ["#", *comment(caveat)]
    if warning := control_warning(run):
        lines += ["#", *comment(warning)]
    return lines


def remarks(item: Item) -> list[str]:
    return [*comment(item.evidence), *comment(item.held_back)]


def cited(advice: Advice, line_for: Callable[[Setting], str | None]) -> list[str]:
    """A line for each knob that the format can hold, under a comment with its measured effect."""
    lines: list[str] = []
    for item in advice.items:
        for knob in item.knobs:
            if line := line_for(knob):
                lines += ["", *remarks(item), f"# {line}" if item.held_back else line]
    return lines
