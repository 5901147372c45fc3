"""The JSON documents of a stored run. docs/data-format.md describes them.

They keep fields, roles and kinds of knob that they do not know, so that a run made by a
contributor's lab opens here too.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from rpslab.model.traffic import Traffic
from rpslab.store.path_record import PathRecord

FORMAT = 2
Count = Annotated[int, Field(gt=-(2**64), lt=2**64)]  # what a counter can hold, and so a float


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class Manifest(Document):
    format: int = FORMAT
    id: str
    created: str  # ISO 8601, UTC
    commit: str
    target: str
    profile: str
    server: str
    label: str = ""
    chapters: list[str] = []  # those named on the command line
    parameters: dict[str, JsonValue] = {}
    tools: dict[str, str] = {}
    notes: list[str] = []  # what this testbed could not do, and what that costs

    @property
    def start_from(self) -> str:
        """What stock was on `local`: a copy of the `host`, or the `articles`' constructed one.
        Runs that do not say are the latter, but for `compare`, which could have neither."""
        unsaid = "articles" if self.target == "local" and self.chapters != ["compare"] else ""
        return str(self.parameters.get("start_from", unsaid))


class Fingerprint(Document):
    """An allow-list: nothing else about a host is stored."""

    processor: str
    architecture: str
    vendor: str = ""  # this and the next two as lscpu gives them
    family: str = ""
    model: str = ""
    cpus: int
    used_cpus: list[int] = []
    memory_mib: int = 0
    system: str = ""
    kernel: str
    command_line: str = ""
    mitigations: dict[str, str] = {}
    hypervisor: str = ""
    instance_type: str = ""
    nic: dict[str, str] = {}
    knobs: dict[str, str] = {}  # as found; each trial has them as the lab set them
    emulated: bool = False


class Costs(Document):
    """Of the server host, timed with no load as the run began."""

    syscall_ns: float | None = None  # getppid
    switch_ns: float | None = None  # a byte by pipe to a process on the same CPU
    wakeup_ns: float | None = None  # the same to another CPU, which is idle
    outputs: list[str] = []  # of `perf bench`


class StoredSetting(Document):
    kind: str
    name: str = ""
    value: str

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class StoredTraffic(Traffic):
    """What the clients asked for, with placeholders for all that may be private."""

    model_config = ConfigDict(extra="allow")

    @field_validator("path")
    @classmethod
    def _a_path(cls, value: str) -> str:
        return value  # a placeholder may stand for any part of it


class StoredRound(Document):
    """The chapter's ROUND as it then was. These are the fields that readers use."""

    name: str
    risk: str = ""
    frames: list[str] = []


class StoredArm(Document):
    name: str
    server: str
    command: str = ""  # a user's own command, before {host} and the rest are filled in
    digest: str = ""  # of the binary or of its sources
    knobs: list[StoredSetting] = []  # all that the lab set, the constructed stock included
    load: StoredTraffic = StoredTraffic()
    services: list[str] = []  # the commands that are started before it
    members: list[str] = []  # in a search: the candidates that it has
    # The rest are for a sweep's points.
    series: str = ""
    x: int | str = ""
    flags: dict[str, str | int] = {}
    traffic: dict[str, int] | None = None
    client_hosts: int = 0
    left_out: str = ""  # why it could not be measured here


class Plan(Document):
    """An experiment, as fixed before its first trial."""

    chapter: str
    name: str
    role: str
    subject: str = ""  # the round, server or setting that it is about
    order: int = 0
    method: str  # duet, interleaved or sweep
    why_interleaved: str = ""
    side_by_side: int = 0  # how many arms at most ran at the same moment, since they mostly wait
    generator: str = "wrk"
    judged_by: str = "rate"  # its objective
    setups: int = Field(le=10_000)
    arms: list[StoredArm] = Field(min_length=1)
    contrasts: dict[str, tuple[str, str]] = {}  # by name: the arms that are A and B
    round: StoredRound | None = None
    left_out: dict[str, str] = {}  # knobs that could not be set here, and why
    not_run: Literal["skipped", "already-set"] | None = None
    reason: str = ""
    no_claim: str = ""  # why this machine cannot support a verdict

    @model_validator(mode="before")
    @classmethod
    def _p99_guard_is_judged_by_p99(cls, plan: object) -> object:
        """Stored plans say `rate` for it, though its p99 is what decided."""
        if (
            isinstance(plan, dict)
            and plan.get("role") == "guard"
            and str(plan.get("name")).startswith("guard-p99")
        ):
            return plan | {"judged_by": "p99"}
        return plan

    @model_validator(mode="after")
    def _contrasts_name_arms(self) -> Self:
        if not {*sum(self.contrasts.values(), ())} <= {arm.name for arm in self.arms}:
            raise ValueError("a contrast names an arm that it lacks")
        return self

    def arm(self, name: str) -> StoredArm | None:
        return next((arm for arm in self.arms if arm.name == name), None)

    @property
    def a(self) -> StoredArm:
        return self.arms[0]

    @property
    def b(self) -> StoredArm:
        return self.arms[-1]

    @property
    def changes(self) -> list[StoredSetting]:
        """What arm B has that arm A has not."""
        before = set(map(str, self.a.knobs))
        return [setting for setting in self.b.knobs if str(setting) not in before]


class CpuUse(Document):
    """The counters of one host's CPUs (only those in use), as differences over a trial."""

    cpus: Count
    seconds: float
    ticks: dict[str, Count]  # /proc/stat's columns, in hundredths of a second
    interrupts: Count  # this and the next are for the whole machine
    context_switches: Count

    least_idle_ticks: Count | None = None  # of the busiest of those CPUs

    @property
    def busy_seconds(self) -> float:
        # Idle time is exact on a tickless kernel, while the other columns are sampled.
        idle = (self.ticks["idle"] + self.ticks["iowait"]) / 100
        return max(self.cpus * self.seconds - idle, 0.0)

    @property
    def busiest(self) -> "CpuUse":
        if self.least_idle_ticks is None:
            return self
        ticks = {"idle": self.least_idle_ticks, "iowait": 0}
        return self.model_copy(update={"cpus": 1, "ticks": ticks})


class Profile(Document):
    folded: str
    svg: str
    hertz: Count
    seconds: float
    warnings: str = ""


class Trial(Document):
    """One run of a load generator against one arm. It has one output for each client."""

    arm: str
    server_command: str = ""
    commands: list[str]
    outputs: list[str] = Field(min_length=1)
    server_cpu: CpuUse | None = None
    client_cpu: list[CpuUse] = []
    turn_ms: int = 0  # in a duet, whose CPU counters cover only this arm's turns
    turn_replies: Count | None = None  # in those turns, if its generator keeps a tally
    drained: bool = False  # its turns ended by letting the server run out of requests
    user_seconds: float = 0  # this and the next two are for the server's own processes
    system_seconds: float = 0
    memory_kib: Count = 0
    counters: dict[str, Count] | None = None  # the kernel's TCP and softnet counters that rose
    knobs: dict[str, str] = {}  # read back after the trial
    masked: dict[str, str] = {}  # knobs that were set and yet not in force, and why
    in_force: dict[str, str] = {}  # the network's settings, whoever made them
    short_seconds: float | None = None  # its planned length; if absent, that of its arm's load
    service_seconds: float = 0  # CPU time of the services beside the server
    reply_bytes: float | None = None  # of the reply that was checked before it
    opened: Count | None = None  # connections, by the clients' count
    allowances: dict[str, Count] = {}  # how far each of ENA's *_exceeded counters rose
    paths: list[PathRecord] | None = None  # what each client's emulated path really did
    failures: list[str] = []  # of the server's, in the warm-up
    problems: list[str] = []
    profile: Profile | None = None
    no_profile: str = ""  # why a profile was wanted and not taken

    @model_validator(mode="after")
    def _a_queue_that_grew_is_not_masked(self) -> Self:
        """Runs with this wording call somaxconn masked even if the queue outgrew Linux's 4,096."""
        knob, queue = "sysctl net.core.somaxconn", self.in_force.get("listen backlog", "")
        said = self.masked.get(knob) == "the server asks listen() for a shorter queue"
        if said and queue.isdecimal() and int(queue) > 4096:
            del self.masked[knob]
        return self


class Trials(Document):
    trials: list[Trial]


class Network(Document):
    """The path between client and server, as the raw files beside it give it."""

    round_trip_us: float | None = None
    gigabits: float | None = None
    notes: list[str] = []


class Calibration(Document):
    """A planted cost, timed apart from any load."""

    turns: Count
    nanoseconds: list[float]  # CPU time of those turns, once for each timing


class StoredEffect(Document):
    """What a candidate did under one traffic."""

    traffic: str = ""
    objective: str = ""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str
    about: str = ""  # the traffic, in words
    note: str = ""  # in place of a figure, as when requests failed


class StoredCandidate(Document):
    source: str
    key: str
    value: str
    status: str
    reason: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    kept: bool = False
    name: str = ""  # as an arm's `members` has it
    risk: str = ""
    knobs: list[StoredSetting] = []  # those that were tried
    effects: list[StoredEffect] = []


class StoredGuard(Document):
    name: str
    limit_percent: float | None = None  # None if it was lifted
    outcome: str  # held, undecided, breached, lifted or not-needed
    reason: str = ""
    comparison: str = ""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    removed: list[str] = []


class Decision(Document):
    """What a search concluded. Its evidence is in the experiments beside it."""

    candidates: list[StoredCandidate]
    guards: list[StoredGuard] = []
    load: str
    holds: bool = False  # whether the comparison `confirmed` bears out the set
    summary: str = ""
    notes: list[str] = []


class Record(Document):
    """Written last: a folder without one does not count."""

    finished: str
    sha256: dict[str, str]  # by path from the run's folder
