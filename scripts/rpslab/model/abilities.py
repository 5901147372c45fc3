"""What a kind of target can do. Nothing outside targets/ asks for one by its name."""

from dataclasses import dataclass

from rpslab.model.setting import Setting

# The tests count the round trips. Their length is assumed, as are a remote host's other times.
START_ROUND_TRIPS, TRIAL_ROUND_TRIPS, ROUND_TRIP_SECONDS = 10, 5, 0.1


@dataclass(frozen=True)
class Abilities:
    """The defaults are those of real hosts."""

    change_the_machine: bool = True  # set machine-wide knobs and reboot, with consent
    hold_many_arms: bool = False  # at the same time, and start one quickly
    real_nic: bool = True  # with queues and interrupts, and not a veth
    on_this_machine: bool = False  # so it has the user's files, and shares their cores
    disposable: bool = False  # its hosts exist for the lab alone, so a risk needs no consent
    # Seconds beyond the load itself: to bring up and undo an arm, for its trial, and for perf.
    start_seconds: float = START_ROUND_TRIPS * ROUND_TRIP_SECONDS + 0.5
    trial_seconds: float = TRIAL_ROUND_TRIPS * ROUND_TRIP_SECONDS
    perf_seconds: float = 2

    def is_meant(self, setting: Setting) -> bool:
        """A round may have one knob for a real NIC, and another that stands in for it."""
        return setting.only in (None, "real" if self.real_nic else "local")


HOSTS = Abilities()
RENTED_HOSTS = Abilities(disposable=True)
NAMESPACES = Abilities(
    change_the_machine=False,
    hold_many_arms=True,
    real_nic=False,
    on_this_machine=True,
    start_seconds=0.18,
    trial_seconds=0.12,
    perf_seconds=1.5,
)
_BY_TARGET = {"local": NAMESPACES, "aws": RENTED_HOSTS}


def abilities_of(target: str) -> Abilities:
    """Known before any host is reached, as for a quote."""
    return _BY_TARGET.get(target, HOSTS)
