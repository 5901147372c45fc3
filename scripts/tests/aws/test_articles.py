"""The articles chapter's plan, which needs no account."""

import json

import pytest
from click.testing import CliRunner

from rpslab.cli.plan import plan

FEI = [
    [],
    [
        "boot mitigations=off",
        "boot ipv6.disable=1",
        "boot selinux=0",
        "boot processor.max_cstate=1",
    ],
    ["scheduler =fifo"],
    [
        "offload generic-receive-offload=off",
        "coalesce adaptive-rx=off",  # not in his text, but it would override the next
        *("coalesce rx-usecs=256", "coalesce tx-usecs=256"),
        *("sysctl net.core.busy_poll=0", "sysctl net.core.busy_read=0"),
    ],
    ["service irqbalance=stopped", "irq-affinity =per-queue", "xps =per-queue"],
    [
        *("sysctl vm.swappiness=0", "sysctl vm.dirty_ratio=80"),
        *("sysctl net.ipv4.tcp_max_syn_backlog=262144", "sysctl net.core.somaxconn=262144"),
        "sysctl net.core.netdev_max_backlog=262144",
    ],
    ["qdisc =noqueue", "congestion =reno"],
]


def planned(*words):
    said = CliRunner().invoke(plan, [*words, "--target", "aws", "--json"], catch_exceptions=False)
    return json.loads(said.stdout)


def test_each_step_has_feis_settings_and_those_before_them():
    steps = planned("articles")["steps"]
    assert [step["name"] for step in steps] == [f"fei-jsond-{n}" for n in range(7)]
    for number, step in enumerate(steps, 1):
        knobs = {"{kind} {name}={value}".format(**knob) for knob in step["knobs"]}
        assert knobs == {knob for each in FEI[:number] for knob in each}


@pytest.mark.parametrize(
    ("words", "minutes", "usd", "reboots"),
    [(["articles"], 40, 1, 2), (["articles", "--server", "all"], 180, 5, 2), ([], 165, 4, 24)],
)
def test_the_quote_stays_within_its_budget(words, minutes, usd, reboots):
    quoted = planned(*words)
    assert minutes / 2 < quoted["minutes"] <= minutes
    assert usd / 2 < quoted["usd"] <= usd
    assert 0 < quoted["reboots"] <= reboots


def test_a_rival_that_cannot_be_had_is_named_and_costs_nothing():
    quoted = planned("articles", "--server", "h2o", "--server", "nginx")
    assert quoted["skipped"] == ["h2o is skipped: Amazon Linux 2023 does not package h2o."]
    assert {step["name"].split("-")[1] for step in quoted["steps"]} == {"nginx"}


def test_the_field_is_quoted_at_hours():
    assert planned("field")["minutes"] > 120
