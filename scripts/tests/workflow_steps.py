"""Runs the shell steps of the x86 and Arm workflow on this machine.

Usage: workflow_steps.py FOLDER [INPUT=VALUE]...
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def run_steps(folder, **given):
    """`folder` stands in for the runner's temporary one."""
    workflow = yaml.safe_load((ROOT / ".github/workflows/x86-and-arm.yml").read_text())
    declared = workflow[True]["workflow_dispatch"]["inputs"]  # YAML reads `on` as true
    assert given.keys() <= declared.keys(), f"The inputs are {', '.join(declared)}."
    inputs = {name: str(each["default"]).lower() for name, each in declared.items()} | given
    job = workflow["jobs"]["measure"]
    conditions = {
        "inputs.servers": inputs["servers"] == "true",
        "runner.environment == 'github-hosted'": False,
        "!cancelled()": True,
        "": True,
    }
    variables = {
        name: re.sub(r"\$\{\{ inputs\.(\w+) }}", lambda found: inputs[found[1]], value)
        for name, value in job["env"].items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    (kept := folder / "variables").write_text("")
    variables |= {"RUNNER_TEMP": str(folder), "GITHUB_ENV": str(kept)}
    for step in job["steps"]:
        needs = step.get("if", "").strip("${} ").split(" && ")
        if "run" in step and all(conditions[each] for each in needs):
            print(f"== {step['name']}", flush=True)
            variables |= dict(line.split("=", 1) for line in kept.read_text().splitlines())
            shell = ["bash", "-e", "-c", step["run"]]
            subprocess.run(shell, cwd=ROOT, env=os.environ | variables, check=True)


if __name__ == "__main__":
    run_steps(Path(sys.argv[1]).absolute(), **dict(each.split("=", 1) for each in sys.argv[2:]))
