"""A new chapter's notebook."""

import json
from collections.abc import Sequence
from pathlib import Path

CellSource = tuple[str, str]  # `markdown`, `code` or a code cell's tag; then the cell's text

TO_WRITE = "TODO:"  # begins what the author has still to replace
PARAMETERS = """\
target = "local"  # local, ssh or aws
profile = "quick"  # smoke, quick or full
server = "jsond"  # or a rival's name
replay = ""  # a run id: show that run, and touch no machine
# papermill takes the other parameters too: see docs/commands.md"""


def write_notebook(path: Path, cells: Sequence[CellSource]) -> None:
    def cell(number: int, kind: str, text: str) -> dict[str, object]:
        tags = {} if kind in ("markdown", "code") else {"tags": [kind]}
        common = {"id": f"cell-{number}", "metadata": tags, "source": text.strip().splitlines(True)}
        if kind == "markdown":
            return {"cell_type": "markdown", **common}
        return {"cell_type": "code", "execution_count": None, "outputs": [], **common}

    notebook = {
        "cells": [cell(number, *source) for number, source in enumerate(cells, 1)],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "language_info": {"name": "python"},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def new_chapter(name: str) -> list[CellSource]:
    """It runs as it stands, with a harmless sysctl for its round."""
    title = name.replace("-", " ").capitalize()
    imports = "from rpslab import Chapter"
    declared = f"""
ROUND = {{
    "name": "{name}",
    "change": "Switching autocorking off",  # in plain words, to begin the finding
    "knobs": [{{"kind": "sysctl", "name": "net.ipv4.tcp_autocorking", "value": "0"}}],
    "ladder": True,  # joins the cumulative chapter, in notebook order
    "risk": "",  # if it weakens security or can cut off a host, say how
    "frames": ["tcp_push"],  # the functions to look for in the flame graph
}}"""
    mechanism = """
cost = found.under("tcp_push")  # its share of the samples, before (a) and after (b)
found.check({"the profile": (1 - cost.share.b) / (1 - cost.share.a)})"""
    return [
        ("markdown", f"# {title}\n\n{TO_WRITE} ask the question that this chapter answers."),
        ("parameters", PARAMETERS),
        ("code", f'{imports}\n\nlab = Chapter("{name}", globals())'),
        ("markdown", f"## The mechanism\n\n{TO_WRITE} say what the kernel does, and its cost."),
        ("markdown", "## The change\n\n[Contributing](../docs/contributing.md) lists the knobs."),
        ("round", declared),
        ("markdown", "## The testbed"),
        ("code", "lab.provision()"),
        ("code", "lab.build()"),
        ("markdown", "## The measurement"),
        ("code", "found = lab.measure(ROUND)\nfound.chart()"),
        ("markdown", f"## The flame graph\n\n{TO_WRITE} name the frames to look for."),
        ("code", "found.flame_graph()"),
        ("markdown", f"## Testing the mechanism\n\n{TO_WRITE} say what it predicts."),
        ("code", mechanism),
        ("markdown", f"## What it means\n\n{TO_WRITE} say who can expect this, and what it costs."),
        ("code", "found.explain()"),
        ("markdown", "## Risk and undo"),
        ("code", "lab.risk(ROUND)"),
        ("markdown", "## By hand"),
        ("code", "lab.by_hand(ROUND)"),
    ]
