"""The catalogue's evidence shows when a load reaches a setting, and only then."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from evidence_support import MACHINE_WIDE, SNAPSHOT, evidence_in
from rpslab.measure.trials.limit_counters import limit_counters, rises
from rpslab.model.catalogue import catalogue

LOADS = {
    "net.core.somaxconn": "accept_queue",
    "net.ipv4.tcp_abort_on_overflow": "accept_queue",
    "net.ipv4.tcp_max_syn_backlog": "half_open",
    "net.ipv4.tcp_synack_retries": "unfinished_handshake",
    "net.ipv4.tcp_syn_retries": "back_end",
    "net.ipv4.tcp_tw_reuse": "back_end",
    "net.ipv4.ip_local_port_range": "back_end",
    "net.ipv4.tcp_max_tw_buckets": "time_wait",
    "net.ipv4.tcp_fastopen": "fast_open",
    "net.ipv4.tcp_autocorking": "small_writes",
    "net.ipv4.tcp_sack": "lost_reply",
    "net.ipv4.tcp_frto": "lost_reply",
    "net.ipv4.tcp_thin_linear_timeouts": "lost_reply",
    "net.ipv4.tcp_keepalive_time": "idle",
    "net.ipv4.tcp_keepalive_intvl": "idle",
    "net.ipv4.tcp_keepalive_probes": "idle",
}


@cache
def snapshots(load, aim):
    command = [sys.executable, Path(__file__).with_name("evidence_loads.py"), load, aim, SNAPSHOT]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def test_all_evidence_has_a_pair_of_loads():
    assert {key for key, each in catalogue().items() if each.evidence} == {*LOADS, *MACHINE_WIDE}


@pytest.mark.parametrize("key", LOADS)
def test_evidence_shows_only_when_the_setting_is_reached(key):
    assert evidence_in(snapshots(LOADS[key], "reach"), key) > 0
    assert evidence_in(snapshots(LOADS[key], "spare"), key) == 0


def test_syn_cookies_switch_the_syn_backlog_off():
    output = snapshots("half_open_with_cookies", "reach")
    assert evidence_in(output, "net.ipv4.tcp_max_syn_backlog") == 0


def test_pressure_that_began_before_the_trial_still_shows():
    pressed = limit_counters("/proc/net/protocols:protocol press\n/proc/net/protocols:TCP yes\n")
    assert rises(pressed, pressed) == {"TcpUnderMemoryPressure": 1}
