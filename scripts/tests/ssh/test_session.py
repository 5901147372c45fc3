"""What real hosts add to a comparison: consent, lost connections and EC2's allowances."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest

from rpslab.chapters.expansion import expand
from rpslab.chapters.round import parse_round
from rpslab.measure import session
from rpslab.measure.knobs.boot import BootKnob
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.planning import Planner
from rpslab.measure.servers.custom import Command, named_server
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.measure.trials import arms, trial
from rpslab.model.abilities import RENTED_HOSTS
from rpslab.model.arm import Arm
from rpslab.model.options import Options
from rpslab.model.setting import Setting
from rpslab.model.traffic import Traffic
from rpslab.store.scrub import Scrubber
from ssh.sshd_hosts import CUT_THIS_CONNECTION


@pytest.fixture
def inventory(hosts):
    return replace(Inventory.read(hosts.file), clients=("bench-load1",))


def test_a_risky_round_waits_for_consent_and_a_reboot_for_its_own(hosts, inventory, monkeypatch):
    """Planning only reads, so nothing here can reboot."""
    monkeypatch.setattr(BootKnob, "probe", lambda *_: "")
    hosts.run("bench-server", "nft add table inet own")
    firewall, boot = (
        Setting(kind="netfilter", value="none"),
        Setting(kind="boot", name="x", value=""),
    )
    target = SshTarget(inventory)

    def reason(knob, consent):
        round = parse_round({"name": "mine", "knobs": [knob]})
        server = Command("any", False)
        (experiment,) = expand(round, [round], server, Options())
        planner = Planner(Options(target="ssh", consent=consent), server, target, bed)
        return planner.plan(experiment).plan.reason

    with target.session(), target.testbed() as bed:
        assert "--consent mine`" in reason(firewall, "other")
        assert reason(firewall, "mine") == ""
        assert "--consent reboot`" in reason(boot, "all")
        assert reason(boot, "mine,reboot") == ""
        target.can = RENTED_HOSTS
        assert reason(firewall, "") == ""
        assert "--consent reboot`" in reason(boot, "")
    assert hosts.run("bench-server", "nft list tables; nft flush ruleset") == "table inet own"


def test_a_set_up_is_repeated_after_a_lost_connection_or_a_breach(
    hosts, inventory, tmp_path, monkeypatch
):
    monkeypatch.setattr(session, "REST_SECONDS", 0)
    breaches = itertools.count(step=5000)
    monkeypatch.setattr(
        trial, "allowances", lambda *_: Counter(pps_allowance_exceeded=next(breaches))
    )
    target, jsond, said = SshTarget(inventory), named_server("jsond"), []

    def measure():
        spec = Arm("a", jsond, jsond.stock, Traffic(connections=2, duration=1))
        with arms.live_arm(target, spec, 8080) as arm:
            if not said:
                arm.bed.server.host.run(CUT_THIS_CONNECTION)
            return {"one": trial.setup_files(trial.run_trial(Wrk(), [arm]))}

    options = Options(data=str(tmp_path), run="run-1")
    with session.open_session(target, options, jsond, said.append) as opened:
        opened.keep("one", measure)
    assert said == [
        "one: the connection was lost, trying again",
        "one: an EC2 allowance was exceeded, resting",
    ]
    # The last attempt is kept with its counters, which make the verdict `invalid`.
    assert '"pps_allowance_exceeded": 5000' in (tmp_path / "runs/run-1/one/trials.json").read_text()
    assert hosts.leftovers("bench-server") == []


def test_a_hosts_name_is_scrubbed_only_where_it_stands_alone():
    scrubber = Scrubber({"client-1": "<host>"}, set())
    assert scrubber.text("on client-1: a1-client-1.wrk.txt") == "on <host>: a1-client-1.wrk.txt"
