"""A candidate as something to do, in plain words. Its name alone can read as the opposite."""

import re

from rpslab.store.records import StoredCandidate, StoredSetting

BATCHING = "batch interrupts"
_SUSPENDING = "use IRQ suspension to batch interrupts"
_POLLING = "poll for packets"
_ACTIONS = {
    "netfilter=none": "remove the firewall's rules",
    "packet-socket=none": "close the DHCP client's socket",
    "offload generic-receive-offload=off": "switch off receive offload (GRO)",
    "qdisc=noqueue": "remove the transmit queue",
    "congestion=(.*)": r"use \1 for congestion control",
    "audit=never-task": "switch off system-call auditing",
    "boot mitigations=off": "boot with the processor's mitigations off",
    "boot (.*)": r"boot with \1",
    "build-flag (.*)": r"build with \1",
    "service (.*)=stopped": r"stop \1",
    "(irq-affinity|xps|server-flag (pin|steer))=(per-queue|on)": "keep each connection on one CPU",
    "(coalesce .*|sysfs .*/(gro_flush_timeout|napi_defer_hard_irqs))=.*": BATCHING,
    "(irq-suspend|server-flag prefer-busy-poll)=.*": _SUSPENDING,
    "(sysctl net.core.busy_poll|server-flag busy-poll)=.*": _POLLING,
    "server-flag seccomp=off": "switch off the seccomp filter",
    "server-flag backend=io_uring": "use io_uring in place of epoll",
    "server-flag (.*)=(.*)": r"start the server with --\1 \2",
}


def is_line(candidate: StoredCandidate) -> bool:
    """Whether it is from the user's own file, and so in force today."""
    return candidate.source not in ("round", "--try")


def _of_knob(knob: StoredSetting) -> str:
    for pattern, words in _ACTIONS.items():
        if found := re.fullmatch(pattern, str(knob)):
            return found.expand(words)
    return f"set {knob.name or knob.kind} to {knob.value}"


def action(candidate: StoredCandidate) -> str:
    """Of a round, it names only the knobs that were tried."""
    if candidate.source != "round":
        return f"set {candidate.key} to {candidate.value}"
    parts = dict.fromkeys(map(_of_knob, candidate.knobs))
    if _SUSPENDING in parts:  # it is one way to batch them
        parts.pop(BATCHING, None)
    said = " and ".join(parts)
    return said.replace(f"{BATCHING} and {_POLLING}", f"{BATCHING} with busy polling")


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def label(candidate: StoredCandidate) -> str:
    """To head its row or its paragraph."""
    if candidate.source == "round":
        said = sentence(action(candidate)).removesuffix(".")
        return f"{said} ({candidate.key})" if said else candidate.key
    setting = f"{candidate.key} = {candidate.value}"
    return f"{candidate.source}: {setting}" if is_line(candidate) else setting
