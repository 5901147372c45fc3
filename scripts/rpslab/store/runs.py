"""Reading stored runs."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from rpslab.errors import LabError
from rpslab.store import format_1
from rpslab.store.documents import DamagedRun, blaming, read_document, read_text
from rpslab.store.integrity import Damage, damaged_files, gaps
from rpslab.store.machines import MachineIdentity
from rpslab.store.measurements import Measurement, merged, parse_output
from rpslab.store.records import (
    FORMAT,
    Costs,
    Count,
    Decision,
    Fingerprint,
    Manifest,
    Network,
    Plan,
    Trial,
    Trials,
)

_STACKS = TypeAdapter(dict[str, Count])


@dataclass(frozen=True)
class Setup:
    """A finished set-up: a folder with a record."""

    folder: Path

    @property
    def number(self) -> int | None:
        """Only the replicated set-ups have one; an arm alone and a profile do not."""
        kind, _, number = self.folder.name.partition("-")
        return int(number) if kind == "setup" and number.isdigit() else None

    @cached_property
    def measured(self) -> list[tuple[Trial, Measurement]]:
        if points := format_1.point_files(self.folder):
            return [self._point(path) for path in points]
        trials = read_document(self.folder / "trials.json", Trials).trials
        return [(trial, merged(list(map(self._output, trial.outputs)))) for trial in trials]

    def _output(self, name: str) -> Measurement:
        with blaming(self.folder / name):
            return parse_output(read_text(self.folder / name))

    @staticmethod
    def _point(path: Path) -> tuple[Trial, Measurement]:
        with blaming(path):
            return format_1.point_trial(path.name, json.loads(read_text(path)))

    def stacks(self, trial: Trial) -> dict[str, int]:
        """Samples by stack: frames from the root, joined by `;`. Kernel frames end in `_[k]`."""
        if trial.profile is None:
            return {}
        path = self.folder / trial.profile.folded
        lines = (line.rpartition(" ") for line in read_text(path).splitlines())
        with blaming(path):
            return _STACKS.validate_python({stack: int(count) for stack, _, count in lines})


def finished_setups(folder: Path, pattern: str) -> list[Setup]:
    records = sorted(folder.glob(f"{pattern}/record.json"))
    return [Setup(record.parent) for record in records if record.parent.suffix != ".partial"]


@dataclass(frozen=True)
class StoredExperiment:
    run: "Run"
    plan_file: Path

    @property
    def folder(self) -> Path:
        return self.plan_file.parent

    @cached_property
    def plan(self) -> Plan:
        with blaming(self.plan_file):
            document = json.loads(read_text(self.plan_file))
            if "arms" not in document:
                document = format_1.plan(document, self.run.manifest.server)
            return Plan.model_validate(document)

    @cached_property
    def setups(self) -> list[Setup]:
        return finished_setups(self.folder, "setup-*")

    @cached_property
    def extras(self) -> list[Setup]:
        """Each arm alone (`solo-a`, `solo-a-04`), and a duet under perf (`profile`)."""
        found = finished_setups(self.folder, "solo-*") + finished_setups(self.folder, "profile")
        return sorted(found, key=lambda setup: setup.folder.name)


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @cached_property
    def manifest(self) -> Manifest:
        path = self.folder / "manifest.json"
        try:
            version = json.loads(read_text(path))["format"]
        except (ValueError, KeyError, TypeError, RecursionError):
            version = None
        if isinstance(version, int) and version > FORMAT:
            raise LabError(
                f"{self.id} is in format {version}, and this rpslab reads up to {FORMAT}. "
                "Upgrade rpslab to open it."
            )
        return read_document(path, Manifest)

    @cached_property
    def hosts(self) -> dict[str, Fingerprint]:
        """`server` first, then `client-1` and so on."""
        folder = self.folder / "hosts"
        paths = [folder / "server.json", *sorted(folder.glob("client-*.json"))]
        return {path.stem: read_document(path, Fingerprint) for path in paths}

    @cached_property
    def costs(self) -> Costs:
        path = self.folder / "hosts/costs.json"
        return read_document(path, Costs) if path.exists() else Costs()

    @cached_property
    def identity(self) -> MachineIdentity:
        return MachineIdentity(self.hosts["server"], self.manifest.target)

    @cached_property
    def machine(self) -> str:
        """A name that no other machine in the data folder has."""
        return self.identity.name(_machines(frozenset(self.folder.parent.glob("run-*"))))

    @property
    def chapters(self) -> list[str]:
        return sorted({path.parts[-3] for path in self.folder.glob("*/*/*.json")})

    @cached_property
    def _experiments(self) -> list[StoredExperiment]:
        files = [*self.folder.glob("*/*/plan.json"), *self.folder.glob(f"*/*/{format_1.SWEEP}")]
        found = [StoredExperiment(self, path) for path in files]
        return sorted(found, key=lambda each: (each.plan.chapter, each.plan.order, each.folder))

    def experiments(self, chapter: str = "") -> list[StoredExperiment]:
        return [each for each in self._experiments if chapter in ("", each.plan.chapter)]

    def network(self) -> Network | None:
        for setup in finished_setups(self.folder, "*/network"):
            return read_document(setup.folder / "network.json", Network)
        return None

    def decision(self, chapter: str = "*") -> Decision | None:
        for setup in finished_setups(self.folder, f"{chapter}/search/decision"):
            return read_document(setup.folder / "decision.json", Decision)
        return None

    def damage(self) -> list[Damage]:
        """Every way in which the folder differs from what was written to it."""
        if self.manifest.id != self.id and (self.folder.parent / self.manifest.id).is_dir():
            return [Damage("manifest.json", f"is a copy of that of {self.manifest.id}")]
        if found := list(damaged_files(self.folder)):
            return found
        for each in self._experiments:
            folder, plan = each.folder.relative_to(self.folder).as_posix(), each.plan
            own = f"{plan.chapter}/{plan.name}"
            if folder != own and (self.folder / own).is_dir():
                found.append(Damage(f"{folder}/{each.plan_file.name}", f"is a copy of {own}'s"))
            found += gaps(folder, plan, {s.folder.name for s in each.setups + each.extras})
        return found


@lru_cache
def _machines(folders: frozenset[Path]) -> list[MachineIdentity]:
    found = {}
    for run in map(Run, sorted(folders)):
        with suppress(LabError):
            found[run.identity.id] = run.identity
    return [*found.values()]


def run_folders(data: Path) -> list[Path]:
    """Oldest first, since ids begin with the time."""
    return sorted(path for path in (data / "runs").glob("run-*") if path.is_dir())


def open_run(data: Path, run_id: str, *, to_measure: bool = False) -> Run:
    """A sound run. One that is opened to measure may lack set-ups, which will be made again."""
    known = {folder.name: folder for folder in run_folders(data)}
    name = Path(run_id).name  # a tab-completed path is as good as an id
    if name not in known:
        newest = f"The newest are {', '.join(list(known)[-3:])}" if known else "It has none yet"
        raise LabError(f"There is no run {run_id} in {data / 'runs'}. {newest}.")
    run = Run(known[name])
    damage = run.damage()
    if to_measure:
        damage = [each for each in damage if not _is_unfinished(run.folder, each.name)]
    if damage:
        (file, cause), more = damage[0], len(damage) - 1
        raise DamagedRun(run.folder / file, f"{cause} (and {more} more)" if more else cause)
    _ = run.hosts
    return run


def _is_unfinished(run: Path, name: str) -> bool:
    """Whether the file belongs to a set-up that has no record."""
    return name.count("/") == 3 and not (run / name).with_name("record.json").exists()
