"""The hosts, the build and the network of a run, and a round's risk."""

from collections.abc import Sequence

from rpslab.chapters.round import Round
from rpslab.charts.columns import counted
from rpslab.store.records import Plan
from rpslab.store.runs import Run
from rpslab.views.cells import Value, mono, strong
from rpslab.views.display import View, folded, join, note, paragraph, warning
from rpslab.views.headline import Harm
from rpslab.views.origins import raw_link
from rpslab.views.tabular import table

_NO_RUN = "No run holds this chapter yet."
_BASELINES = {
    "articles": " Before any tuning, the server's side had firewall rules like Docker's and a "
    "DHCP client's socket. Only jsond also had a seccomp filter.",
    "host": " The untuned baseline is a copy of that machine's own network settings.",
}


def hosts_view(run: Run | None) -> View:
    if run is None:
        return note(_NO_RUN)
    hosts = run.hosts.values()
    rows = [
        ["Processor", *(f"{host.processor}, {host.architecture}" for host in hosts)],
        ["CPUs used", *(f"{len(h.used_cpus) or h.cpus} of {h.cpus}" for h in hosts)],
        ["Kernel", *(host.kernel for host in hosts)],
        ["Network driver", *(host.nic.get("driver", "") for host in hosts)],
    ]
    server = run.hosts["server"]
    details = {"kernel arguments": server.command_line} | server.knobs | server.mitigations
    as_found = folded("The server host as found", table(["Setting", "Value"], details.items()))
    return table(["", *run.hosts], rows) + as_found


def build_view(run: Run | None) -> View:
    if run is None:
        return View()
    tools = run.manifest.tools
    compiler = f" The host's compiler is {tools['cc']}." if "cc" in tools else ""
    return note(
        "Measured with the lab at commit ",
        mono(run.manifest.commit[:12], raw_link(run, run.folder / "manifest.json")),
        f".{compiler}",
    )


def network_view(run: Run | None) -> View:
    network = run.network() if run else None
    if run is None or network is None:
        return note(_NO_RUN)
    rows: list[list[Value]] = [
        ["Round trip on an idle link, by ping (µs)", network.round_trip_us],
        ["Bandwidth over four streams, by iperf3 (Gbit/s)", network.gigabits],
    ]
    return table([f"Measured on {run.machine}", ""], rows) + join(map(note, network.notes))


def conditions_view(run: Run | None, chapter: str) -> View:
    plans = [e.plan for e in run.experiments(chapter) if not e.plan.not_run] if run else []
    if not (run and plans):
        return View()
    missing: dict[str, dict[str, None]] = {}
    for plan in plans:
        for name, why in (plan.left_out | {arm.name: arm.left_out for arm in plan.arms}).items():
            missing.setdefault(why, {})[name] = None
    pairs = [[plan.name, changed(plan)] for plan in plans if len(plan.arms) == 2]
    changes = table(["Comparison", "Before → after"], pairs)
    return join(
        [
            note(_testbed(run, plans)),
            *(
                note(f"Left out, since {_plainly(w)}: ", mono(", ".join(n)))
                for w, n in missing.items()
                if w
            ),
            *map(note, run.manifest.notes),
            folded("What changed", changes) if pairs else View(),
        ]
    )


def _plainly(reason: str) -> str:
    return reason.replace("the local target", "a run on one machine")


def _testbed(run: Run, plans: Sequence[Plan]) -> str:
    if all(plan.generator == "messages" for plan in plans):
        return "The sender and the receiver were two processes on one machine, with no network."
    server, *clients = (len(host.used_cpus) or host.cpus for host in run.hosts.values())
    said = f"The server had {counted(server, 'CPU')}, and the clients had {sum(clients)}."
    if run.manifest.target == "local":
        said += " Both were on one machine, joined by a virtual cable (a veth pair)."
        said += _BASELINES.get(run.manifest.start_from, "")
    return said


def changed(plan: Plan) -> str:
    a, b = (
        {"server": arm.command or arm.server}
        | {knob.key: knob.value or "set" for knob in arm.knobs}
        for arm in (plan.arms[0], plan.arms[-1])
    )
    moved = (key for key in a | b if a.get(key) != b.get(key))
    said = (f"{key}: {a.get(key, 'default')} → {b.get(key, 'default')}" for key in moved)
    return "; ".join(said) or "nothing"


def risk_view(round: Round, harms: Sequence[Harm]) -> View:
    view = join(warning(strong("Measured cost. "), *harm.said) for harm in harms)
    if round.risk:
        view += warning(strong("Risk. "), round.risk) + paragraph(
            "On a host that the lab did not create, it runs only with ",
            mono(f"--consent {round.name}"),
            ".",
        )
    else:
        view += paragraph("Measuring this cannot cut off the host, and needs no consent.")
    undo = (
        "The lab saves each old value before it writes a new one, and writes it back when it "
        "has measured. After a crash, "
    )
    return view + paragraph(undo, mono("scripts/lab restore"), " does the same.")
