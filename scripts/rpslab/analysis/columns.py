"""A row of each of `rpslab.load()`'s tables. Its fields are the columns, in order.

docs/python.md says what they mean.
"""

from dataclasses import dataclass, fields
from typing import Any

Row = dict[str, Any]  # one of these as plain values, for pandas, JSON and CSV


def columns_of(*kinds: type) -> list[str]:
    return [field.name for kind in kinds for field in fields(kind)]


@dataclass
class RunKey:
    run: str
    machine: str
    machine_id: str


@dataclass
class ExperimentKey:
    chapter: str
    comparison: str
    role: str
    subject: str


@dataclass
class RunRow:
    created: str
    target: str
    profile: str
    server: str
    label: str
    commit: str
    chapters: list[str]
    notes: list[str]


@dataclass(kw_only=True)
class ComparisonRow:
    run: str
    machine: str
    chapter: str
    comparison: str
    server: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str
    reason: str
    a_rate: float | None = None
    a_p99_us: int | float | None = None
    a_cpu_us: float | None = None
    b_rate: float | None = None
    b_p99_us: int | float | None = None
    b_cpu_us: float | None = None
    method: str
    setups: int
    client_limited_setups: int | None = None
    server_busy: float | None = None
    client_busy: float | None = None
    confirmed: bool
    label: str
    warning: str
    role: str
    subject: str
    left_out: str
    experiment: str
    a: str
    b: str
    p: float | None = None
    cpu_ratio: float | None = None
    cpu_low: float | None = None
    cpu_high: float | None = None
    machine_id: str
    gate: str | None = None
    traffic: str
    objective: str
    unit: str
    a_value: float | None
    b_value: float | None
    protocol: str


@dataclass
class PooledKey(RunKey):
    server: str
    chapter: str
    comparison: str
    role: str
    subject: str


@dataclass
class EffectRow:
    ratio: float | None
    low: float | None
    high: float | None
    verdict: str
    reason: str
    confirmed: bool
    setups: int
    runs: int
    drift: float | None
    machines: int
    agree: bool | None
    passed_over: str
    objective: str


@dataclass
class RepeatRow:
    created: str
    ratio: float
    low: float
    high: float
    pooled_ratio: float
    held: bool
    others_ratio: float
    held_others: bool


@dataclass
class ArmKey:
    arm: str
    series: str
    x: int | str
    server: str
    connections: int
    pipeline: int
    path: str


@dataclass
class ArmRow(ArmKey):
    left_out: str


@dataclass
class TrialKey:
    method: str
    setup: int | None
    stage: str


@dataclass(kw_only=True)
class TrialRow(ArmKey, TrialKey):
    seconds: float
    requests: int
    rate: float
    speed: float
    bytes_per_second: float | None
    p50_us: int | None
    p90_us: int | None
    p99_us: int | None
    p999_us: int | None
    delayed: float | None
    cpu_us: float | None
    host_cpu_us: float
    user_us: float | None = None
    system_us: float | None = None
    memory_mib: float | None
    interrupts: float | None = None
    context_switches: float | None = None
    server_busy: float
    client_busy: float
    client_limited: bool
    valid: bool
    problem: str
    profile_note: str
    service_cpu_us: float | None
    counters: dict[str, int] | None
    members: list[str]
    traffic: str
    path_delay_ms: float | None
    path_loss_percent: float | None


@dataclass
class LeftOutRow:
    knob: str
    reason: str


@dataclass
class SettingRow:
    arm: str
    kind: str
    name: str
    value: str
    differs: bool


@dataclass
class LatencyRow:
    stage: str
    arm: str
    series: str
    x: int | str
    latency_us: int
    count: int
    percentile: float


@dataclass
class StackRow:
    arm: str
    stack: str
    samples: int
    share: float
    ns_per_request: float


@dataclass
class FrameRow:
    arm: str
    function: str
    kernel: bool
    samples: int
    share: float
    ns_per_request: float
    own_share: float
    own_ns_per_request: float


@dataclass
class CalibrationRow:
    turns: int
    nanoseconds: float


@dataclass
class HostRow:
    host: str
    processor: str
    architecture: str
    vendor: str
    family: str
    model: str
    cpus: int
    used_cpus: int
    memory_mib: int
    system: str
    kernel: str
    command_line: str
    hypervisor: str
    instance_type: str
    nic_driver: str
    mitigations: dict[str, str]
    syscall_ns: float | None = None
    switch_ns: float | None = None
    wakeup_ns: float | None = None


@dataclass
class ImportRow:
    id: str  # the column `import`
    machine: str
    server: str
    round: str
    tool: str
    load: str
    connections: int
    rate: float
    p99_us: float | None
    error_share: float | None
    ranked: bool
    warnings: str
