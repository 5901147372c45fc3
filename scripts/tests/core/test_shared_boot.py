"""Work is ordered by boot state. The guest's tests cover the reboot itself."""

from contextlib import contextmanager
from types import SimpleNamespace

from rpslab.measure.trials import arms
from rpslab.model.setting import Setting

OFF = Setting(kind="boot", name="mitigations", value="off")
KERNEL = Setting(kind="kernel", value="general")
RENO = Setting(kind="congestion", value="reno")


def test_the_server_reboots_only_when_an_arm_needs_another_state(monkeypatch):
    events = []

    @contextmanager
    def testbed():
        yield
        events.append("back")

    monkeypatch.setattr(arms, "apply_settings", lambda _, settings: events.append(settings))
    with arms.HeldBoot(SimpleNamespace(testbed=testbed)) as boot:
        for settings in ([], [RENO], [OFF], [OFF, RENO], [OFF, KERNEL], [], [OFF]):
            boot.suit(arms.Arm("a", None, settings))
    assert events == [[OFF], "back", [OFF, KERNEL], "back", [OFF], "back"]
