"""The start of a run: its manifest and fingerprints, or the check that it may be resumed."""

import getpass
import platform
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from rpslab.errors import LabError
from rpslab.masking import HIDDEN, masked_command
from rpslab.measure.hosts.costs import price_host
from rpslab.measure.hosts.fingerprint import take_fingerprint
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import Command
from rpslab.measure.servers.identity import keyed_digest, listening_programs, named_files
from rpslab.measure.targets.base import Target, Testbed
from rpslab.measure.trials.arms import live_arm
from rpslab.model.arm import Arm
from rpslab.model.options import Options
from rpslab.model.setting import Setting
from rpslab.model.traffic import PATH_PARAMETERS
from rpslab.root import lab_root
from rpslab.store.records import Fingerprint, Manifest
from rpslab.store.scrub import Scrubber, request_secrets
from rpslab.store.writer import RunWriter, now

# Parameters that say where things are, or that are the user's own. None is stored.
PRIVATE = {"data", "run", "hosts", "server_host", "client_hosts", "address"}
SECRET = {"headers": "<header>", "body": "<body>", "expect_body": "<body>"}
# Other text is hidden, so that a new parameter is private until it is listed here.
_PUBLIC_TEXT = {
    *("target", "server", "server_dir", "label", "consent", "continues", "method", "secrets"),
    *("objective", "generator", "requests", "rate", "start_from"),
    *("path", *PATH_PARAMETERS.values()),  # the writer masks a path
}
SERVER_DIGEST, PRIVATE_DIGEST = "server digest", "digest of what is hidden"
# What a fingerprint reads back from the server host, as found. The values here are not used.
_WATCHED = [
    *(
        Setting(kind=kind, value="")
        for kind in ("netfilter", "packet-socket", "qdisc", "congestion")
    ),
    Setting(kind="offload", name="generic-receive-offload", value=""),
    *(Setting(kind="coalesce", name=n, value="") for n in ("adaptive-rx", "rx-usecs", "tx-usecs")),
    *(Setting(kind="sysctl", name=f"net.core.{n}", value="") for n in ("somaxconn", "busy_poll")),
]
_SAME_HOST = {"processor", "architecture", "cpus", "used_cpus", "kernel", "command_line"}


def scrubber_for(target: Target, options: Options) -> Scrubber:
    homes = {str(Path.home()), *(machine.person.home for machine in target.machines)}
    secrets = dict.fromkeys(homes, "<home>") | dict.fromkeys(target.private, "<host>")
    secrets |= {str(Path.cwd()): "<folder>", str(lab_root()): "<lab>", target.work: "<work>"}
    users = {Path(home).name for home in homes}
    with suppress(KeyError, OSError):  # an account with no name, as in some containers
        users.add(getpass.getuser())
    secrets |= dict.fromkeys(options.secret_values.values(), "<secret>")
    return Scrubber(
        secrets | request_secrets(options.load, *options.traffics), users, options.private_paths
    )


def _commit() -> str:
    def git(*words: str) -> str:
        done = subprocess.run(["git", "-C", lab_root(), *words], capture_output=True, text=True)
        return "" if done.returncode else done.stdout.strip()

    try:
        head = git("rev-parse", "HEAD")
        edited = git("status", "--porcelain", "--", "notebooks", "scripts", "server")
    except FileNotFoundError:
        return "unknown"
    return head + ("+edits" if edited else "") if head else "unknown"


def _tools(bed: Testbed) -> dict[str, str]:
    server, client = bed.server.host, bed.clients[0].host
    asked = {
        "wrk": client.execute("wrk -v | head -n 1 | cut -d' ' -f2"),
        "cc": server.execute("cc --version | head -n 1"),
        "perf": server.execute("perf version | cut -d' ' -f3"),
    }
    found = {tool: outcome.output.strip() for tool, outcome in asked.items() if outcome.output}
    return found | {"rpslab": version("rpslab"), "python": platform.python_version()}


def _fingerprints(bed: Testbed) -> dict[str, Fingerprint]:
    endpoints = {"server": bed.server} | {f"client-{n}": s for n, s in enumerate(bed.clients, 1)}
    found = {role: take_fingerprint(s.host, s.nic, s.cpus) for role, s in endpoints.items()}
    knobs = {}
    for setting in _WATCHED:
        knob = knob_for(setting)
        with suppress(LabError):  # a host without nft, say, just has no such entry
            if read := knob.read(bed):
                knobs[setting.key] = read
    found["server"] = found["server"].model_copy(update={"knobs": knobs})
    return found


def _stored_parameter(name: str, value: object, options: Options) -> object:
    if name in ("server_cmd", "restart_cmd", "services"):
        commands = str(value).splitlines() if name == "services" else [str(value)]
        return value if options.store_in_full else "\n".join(map(masked_command, commands))
    is_text = Options.model_fields[name].annotation is str
    return SECRET.get(name, HIDDEN) if is_text and name not in _PUBLIC_TEXT else value


def _digests(target: Target, bed: Testbed, options: Options, server: Server) -> dict[str, str]:
    programs = [server.digest(bed.server, server.stock)]
    if isinstance(server, Command) or options.services:
        # A script can start anything, so the only way to know what it starts is to run it.
        with live_arm(target, Arm("a", server, server.stock, options.load), options.port) as up:
            programs += map(listening_programs, up.running.processes)
        programs += [named_files(bed.server.host, each) for each in server.service_starts]
    digests = {SERVER_DIGEST: keyed_digest(*programs) if programs[1:] else programs[0]}
    if hidden := [*server.private, *options.private_paths]:
        digests[PRIVATE_DIGEST] = keyed_digest(*hidden)
    return digests


def begin_run(
    writer: RunWriter,
    target: Target,
    bed: Testbed,
    options: Options,
    server: Server,
    chapters: Sequence[str],
) -> None:
    """Write a new run's description, or check that nothing under an existing one has changed."""
    hosts = _fingerprints(bed)
    digests = _digests(target, bed, options, server)
    if (writer.folder / "manifest.json").exists():
        _check_unchanged(writer, target, options, hosts, digests)
        return
    for role, fingerprint in hosts.items():
        writer.add(f"hosts/{role}.json", fingerprint)
    if options.profile != "smoke":
        endpoint, cpus = bed.server, hosts["server"].cpus
        writer.add("hosts/costs.json", price_host(endpoint.host, endpoint.cpus[0], cpus))
    lacking = [
        f"The untuned baseline of {server.name} lacks {setting}: {why}."
        for setting in target.stock
        if (why := knob_for(setting).probe(bed, server))
    ]
    given = {
        k: _stored_parameter(k, v, options)
        for k, v in options.changed().items()
        if k not in PRIVATE
    }
    if target.start_from == "host":
        given["start_from"] = "host"
    manifest = Manifest.model_validate(
        {
            "id": writer.folder.name,
            "created": now(),
            "commit": _commit(),
            "target": options.target,
            "profile": options.profile,
            "server": server.name,
            "label": options.label,
            "chapters": chapters,
            "parameters": given,
            "tools": _tools(bed) | digests,
            "notes": [*target.notes, *lacking],
        }
    )
    writer.add("manifest.json", manifest)


def resumed_parameters(manifest: Manifest, given: dict[str, object]) -> dict[str, object]:
    """A run's own parameters, under those given now. What was scrubbed must be given again."""
    stored = {name: v for name, v in manifest.parameters.items() if name != "variants"}
    if manifest.start_from:
        stored["start_from"] = manifest.start_from
    scrubbed = {name for name, value in stored.items() if re.search(r"<[a-z]+>", str(value))}
    if lacking := sorted(scrubbed - given.keys() - {"label"}):
        raise LabError(
            f"{manifest.id} does not store its {' and '.join(lacking)}, to keep it private. "
            "Give that again, as when the run began."
        )
    return {**stored, **given}


def _check_unchanged(
    writer: RunWriter,
    target: Target,
    options: Options,
    hosts: dict[str, Fingerprint],
    digests: dict[str, str],
) -> None:
    run = writer.run
    then = {
        "target": run.manifest.target,
        "profile": run.manifest.profile,
        "server's binary": run.manifest.tools.get(SERVER_DIGEST),
        "hosts": list(run.hosts),
        "start_from": run.manifest.start_from or target.start_from,
    }
    today: dict[str, object] = {
        "target": options.target,
        "profile": options.profile,
        "server's binary": digests[SERVER_DIGEST],
        "hosts": list(hosts),
        "start_from": target.start_from,
    }
    changed = [what for what in then if then[what] != today[what]]
    if run.manifest.tools.get(PRIVATE_DIGEST) not in (None, digests.get(PRIVATE_DIGEST)):
        changed.append("a command or a request's path")
    for role in run.hosts.keys() & hosts.keys():
        old, new = (f.model_dump(mode="json") for f in (run.hosts[role], hosts[role]))
        changed += [
            f"{role}'s {name.replace('_', ' ')}"
            for name in sorted(_SAME_HOST)
            if old[name] != writer.scrubber.json(new[name])
        ]
    if changed:
        raise LabError(
            f"{run.id} cannot be added to, because this has changed since it began: "
            f"{', '.join(changed)}. Start a new run instead."
        )
