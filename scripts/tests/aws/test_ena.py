"""The NIC knobs' own shell, run on text laid out as the ENA driver and ethtool print it."""

import os
import subprocess

import pytest

from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.knobs.nic import QUEUE_INTERRUPTS
from rpslab.measure.trials.counters import parse_allowances
from rpslab.model.setting import Setting

COALESCE = """\
Coalesce parameters for ens5:
Adaptive RX: on  TX: n/a
stats-block-usecs: n/a
sample-interval: n/a

rx-usecs: 20
rx-frames: n/a
rx-usecs-irq: n/a

tx-usecs: 64
tx-frames: n/a
tx-usecs-irq: n/a

rx-usecs-low: n/a
tx-usecs-high: n/a

CQE mode RX: n/a  TX: n/a
"""
PADDED = COALESCE.replace("s: ", "s:\t")  # newer versions of ethtool
FEATURES = """\
Features for ens5:
rx-checksumming: on
tx-checksumming: on
\ttx-checksum-ipv4: on
generic-receive-offload: on
large-receive-offload: off [fixed]
rx-gro-hw: off [fixed]
"""
STATISTICS = """\
NIC statistics:
     tx_timeout: 0
     bw_in_allowance_exceeded: 0
     bw_out_allowance_exceeded: 3
     pps_allowance_exceeded: 18446
     conntrack_allowance_exceeded: 0
     linklocal_allowance_exceeded: 0
     conntrack_allowance_available: 136812
     queue_0_tx_cnt: 91822
"""
INTEL = """\
           CPU0       CPU1
 26:         11          0   PCI-MSI 65537-edge      nvme0q1
 27:          0        913   PCI-MSI 81920-edge      ena-mgmnt@pci:0000:00:05.0
 28:       5120          0   PCI-MSI 81921-edge      ens5-Tx-Rx-0
 29:          0       4096   PCI-MSI 81922-edge      ens5-Tx-Rx-1
 30:          7          0   PCI-MSI 81923-edge      ens5-Tx-Rx-2
 41:          0          2   PCI-MSI 98305-edge      ens50-Tx-Rx-0
NMI:          0          0   Non-maskable interrupts
"""
GRAVITON = INTEL.replace("PCI-MSI", "ITS-MSI").replace("-edge", " Edge")


@pytest.fixture
def shell(tmp_path):
    """Runs a knob's shell where both ethtool and /proc/interrupts give this text."""
    (tmp_path / "ethtool").write_text(f"#!/bin/sh\ncat {tmp_path}/text\n")
    (tmp_path / "ethtool").chmod(0o755)

    def run(script, text, value=""):
        (tmp_path / "text").write_text(text)
        variables = {"IF": "ens5", "CPUS": "0 1", "value": value}
        return subprocess.run(
            ["sh", "-c", script.replace("/proc/interrupts", f"{tmp_path}/text")],
            env=variables | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
            text=True,
            capture_output=True,
        )

    return run


def knob(kind, name="", value=""):
    return knob_for(Setting(kind=kind, name=name, value=value))


def passes(shell, checked, text):
    return not any(shell(script, text, checked.value).returncode for script, _ in checked.checks())


@pytest.mark.parametrize("text", [COALESCE, PADDED], ids=["spaces", "tabs"])
def test_coalescing(shell, text):
    for name, value in {"adaptive-rx": "on", "rx-usecs": "20", "tx-usecs": "64"}.items():
        assert shell(knob("coalesce", name).reader(), text).stdout == f"{value}\n"
        assert passes(shell, knob("coalesce", name), text)
    for name in ("adaptive-tx", "rx-frames", "rx-usecs-irq"):
        assert not passes(shell, knob("coalesce", name), text)


def test_offloads(shell):
    gro = knob("offload", "generic-receive-offload", "off")
    assert shell(gro.reader(), FEATURES).stdout == "on\n"
    assert passes(shell, gro, FEATURES)
    assert not passes(shell, knob("offload", "large-receive-offload", "on"), FEATURES)


@pytest.mark.parametrize("text", [INTEL, GRAVITON], ids=["intel", "graviton"])
def test_queue_interrupts(shell, text):
    assert shell(f"{QUEUE_INTERRUPTS}queue_interrupts", text).stdout == "28 0\n29 1\n30 2\n"
    assert shell(knob("irq-affinity").wanted(), text).stdout.split() == [
        f"/proc/irq/{irq}/smp_affinity_list:{cpu}" for irq, cpu in [(28, 0), (29, 1), (30, 0)]
    ]


def test_only_the_exceeded_counters_are_allowances():
    counts = parse_allowances(STATISTICS)
    assert len(counts) == 5
    assert {name: n for name, n in counts.items() if n} == {
        "bw_out_allowance_exceeded": 3,
        "pps_allowance_exceeded": 18446,
    }
