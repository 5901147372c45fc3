"""The two files that carry a diagnosis to `tune`."""

import json
import os
import textwrap
from pathlib import Path

from rpslab.errors import LabError
from rpslab.tune.diagnose.result import Diagnosis

TRAFFIC, SUGGESTED = "traffic.toml", "suggested.conf"
_GREATEST = {"delay_ms": 500, "loss_percent": 20, "connections": 25_000}  # that the lab emulates
_REMARKS = {
    "rate": "estimated from the packets that clients sent",
    "pause_ms": "estimated from idle time",
    "path": "give a large reply with -p large_path",
    "objective": "chosen to suit this traffic",
}


def about_setting(key: str) -> list[str]:
    # Loading it costs a busy host as much as several looks, and a healthy server never needs it.
    from rpslab.model.catalogue import known

    if not (entry := known(key)):
        return []
    return [entry.does, f"Risk: {entry.risk}"] if entry.risk else [entry.does]


def check_folder(folder: Path) -> None:
    for name in (TRAFFIC, SUGGESTED):
        if os.path.lexists(folder / name):
            raise LabError(f"{folder / name} exists. Choose another --out, or move it away.")
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise LabError(f"{nearest} is not a folder that you may write to. Choose another --out.")


def write_findings(folder: Path, found: Diagnosis) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {TRAFFIC: traffic_file(found), SUGGESTED: suggested_file(found)}.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)


def traffic_file(found: Diagnosis) -> str:
    lines = [f"# Seen on port {found.port} in {found.seconds:g} s. What was not seen is left out."]
    for key, value in found.traffic.items():
        remark = _REMARKS.get(key)
        if key in _GREATEST and float(value) > _GREATEST[key]:
            value, remark = _GREATEST[key], f"the most that the lab takes; {value} was seen"
        lines.append(f"{key} = {json.dumps(value)}" + (f"  # {remark}" if remark else ""))
    return "\n".join(lines) + "\n"


def suggested_file(found: Diagnosis) -> str:
    lines = [
        "# Suggestions that have not been measured. Try them with `tune` before you ship them."
    ]
    for limit in found.limits:
        for key, value in limit.suggested.items():
            remarks = [f"{limit.name}: {limit.evidence}", *about_setting(key)]
            if key in found.in_force:
                remarks.append(f"The watched host has {found.in_force[key]}.")
            comments = [f"# {line}" for remark in remarks for line in textwrap.wrap(remark, 98)]
            lines += ["", *comments, f"{key} = {value}"]
    return "\n".join(lines) + "\n"
