"""Runs with made-up figures, written by the real store, for tests of what reads them."""

import json

from rpslab.store.records import (
    CpuUse,
    Fingerprint,
    Manifest,
    Plan,
    Profile,
    StoredArm,
    Trial,
    Trials,
)
from rpslab.store.scrub import Scrubber
from rpslab.store.writer import RunWriter

NETFILTER = {
    "name": "netfilter",
    "knobs": [{"kind": "netfilter", "value": "none"}],
    "frames": ["nf_hook_slow"],
    "published": {"richards": 4},
}
SEND = "jsond;main;send;do_syscall_64_[k];tcp_sendmsg_[k]"
STACKS = {
    "a": {"jsond;main;parse": 200, SEND: 550, f"{SEND};nf_hook_slow_[k];ipt_do_table_[k]": 250},
    "b": {"jsond;main;parse": 260, SEND: 730, "jsond;[unknown]": 10},
}
JITTER = (0.99, 1.01, 0.995, 1.005, 0.985, 1.015)


class MadeUpRun:
    def __init__(self, data, number=1, host=None, client="", **manifest):
        run_id = f"run-20260101-{number:06d}-test"
        self.writer = RunWriter(data / "runs" / run_id, Scrubber({}, set()))
        defaults = {"target": "local", "profile": "quick", "server": "jsond", "commit": "0" * 7}
        self.manifest = Manifest(id=run_id, created="2026-01-01T00:00:00", **defaults | manifest)
        self.writer.add("manifest.json", self.manifest)
        basic = {"processor": "Test CPU", "architecture": "x86_64", "cpus": 4, "kernel": "6.1"}
        self.writer.add("hosts/server.json", Fingerprint(**basic | (host or {})))
        self.writer.add("hosts/client-1.json", Fingerprint(**basic, instance_type=client))

    @property
    def run(self):
        return self.writer.run

    def cell(self, number, step, rate):
        """One of Fei's rounds, as the articles chapter stores it: one arm, and no contrast."""
        name = f"fei-jsond-{number}"
        arms = [StoredArm(name="a", server="jsond", series="fei", x=number)]
        shape = {"role": "cell", "method": "sweep", "setups": 6, "contrasts": {}, "order": number}
        plan = Plan(chapter="articles", name=name, subject=step, arms=arms, **shape)
        self.writer.add(f"articles/{name}/plan.json", plan)
        for setup, noise in enumerate(JITTER, 1):
            files = trial_files({"a": rate * noise})
            self.writer.add_setup(f"articles/{name}/setup-{setup:02d}", files)
        return self

    def compare(self, chapter, name="", ratio=1.0, rate=100_000, jitter=JITTER, **plan):
        """Arm A serves `rate` requests a second, and arm B `ratio` times as many."""
        server = plan.pop("server", self.manifest.server)
        name, p99_us = name or chapter, plan.pop("p99_us", None)
        arms = [
            StoredArm(name=arm, server=server, knobs=plan.pop(f"{arm}_knobs", [])) for arm in "ab"
        ]
        defaults = {
            "role": "round",
            "subject": chapter,
            "method": "duet",
            "order": len(self.run.experiments(chapter)),
            "setups": 6,
            "arms": arms,
            "contrasts": {name: ("a", "b")},
            "round": NETFILTER if chapter == "netfilter" else None,
        }
        made = Plan(chapter=chapter, name=name, **defaults | plan)
        folder = f"{chapter}/{name}"
        self.writer.add(f"{folder}/plan.json", made)
        if made.not_run:
            return self
        for number, noise in enumerate(jitter, 1):
            rates = {"a": rate, "b": rate * ratio * noise}
            self.writer.add_setup(f"{folder}/setup-{number:02d}", trial_files(rates))
        if len(jitter) < made.setups:  # as after Ctrl-C
            return self
        for each, alone in {"a": rate, "b": rate * ratio}.items():
            self.writer.add_setup(
                f"{folder}/solo-{each}", trial_files({each: alone}, STACKS[each], p99_us=p99_us)
            )
        return self


def trial_files(rates, stacks=None, seconds=2, p99_us=None, masked=None):
    files, trials = {}, []
    busy = CpuUse(
        cpus=1, seconds=2, ticks={"idle": 0, "iowait": 0}, interrupts=8, context_switches=6
    )
    for arm, rate in rates.items():
        figures = {
            "duration_us": round(seconds * 1e6),
            "requests": round(seconds * rate),
            "bytes": 1,
            "errors": {},
        }
        figures["histogram"] = [[400, 95], [p99_us[arm] if p99_us else 900, 5]]
        files[f"{arm}.wrk.txt"] = f"rpslab: {json.dumps(figures)}\n"
        profile = Profile(folded="p.folded", svg="p.svg", hertz=1000, seconds=1) if stacks else None
        trials.append(
            Trial(
                arm=arm,
                server_command="jsond",
                commands=["wrk"],
                outputs=[f"{arm}.wrk.txt"],
                server_cpu=busy,
                client_cpu=[busy],
                user_seconds=0.2,
                system_seconds=0.8,
                memory_kib=100,
                profile=profile,
                masked=masked[arm] if masked else {},
            )
        )
    if stacks:
        files["p.folded"] = "".join(f"{stack} {count}\n" for stack, count in stacks.items())
        files["p.svg"] = '<svg xmlns="http://www.w3.org/2000/svg"/>'
    return files | {"trials.json": Trials(trials=trials)}


def ec2_run(data, number, processor, stock, tuned, client="c6in.4xlarge"):
    """A baseline, a ladder, a rival and Fei's rounds on one instance:
    `processor` is "intel" or "graviton"."""
    hosts = {
        "intel": ("Intel Xeon Platinum 8375C", "x86_64", "c6in.xlarge"),
        "graviton": ("Neoverse-N1", "aarch64", "c6gn.xlarge"),
    }
    host = dict(zip(("processor", "architecture", "instance_type"), hosts[processor], strict=True))
    made = MadeUpRun(data, number, host, client, target="aws")
    made.compare("baseline", "a-a", rate=stock, role="a-a", method="interleaved")
    rival = {"role": "tuned", "subject": "nginx", "server": "nginx", "method": "interleaved"}
    made.compare("field", "nginx", 1.2, stock / 3, **rival)
    made.cell(0, "baseline", stock).cell(6, "qdisc and congestion", tuned)
    return made.compare(
        "all-together", "all", tuned / stock, stock, role="ladder", method="interleaved"
    )
