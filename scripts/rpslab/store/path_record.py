"""What an emulated path really did, and whether that is near enough to what was asked."""

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt

# Wider than the relay's accuracy, so that a shared machine's odd hiccup costs no trial.
DELAY_SHARE_ALLOWED = 0.05
DELAY_MS_ALLOWED = 2.0
OVERRUN_SHARE_ALLOWED = 0.0001  # or a tenth of the loss that was asked for


class PathRecord(BaseModel, frozen=True):
    """Up is towards the server. Packets are counted as they enter, and bits as they leave."""

    seconds: NonNegativeFloat
    # The added round trip, without the bottleneck's part. None if nothing was delivered.
    delay_ms: float | None = None
    worst_delay_ms: float | None = None
    packets_up: NonNegativeInt
    packets_down: NonNegativeInt
    bits_up: NonNegativeInt
    bits_down: NonNegativeInt
    lost: NonNegativeInt  # on purpose, on the way down
    queue_drops: NonNegativeInt  # at the bottleneck
    too_big: NonNegativeInt
    overruns: NonNegativeInt  # dropped by mistake: the kernel or the relay had no room for them

    @property
    def packets(self) -> int:
        return self.packets_up + self.packets_down

    @property
    def loss_percent(self) -> float:
        return 100 * self.lost / self.packets_down if self.packets_down else 0.0


def path_problems(delay_ms: float, loss_percent: float, seen: PathRecord) -> list[str]:
    """Why a trial over this path is invalid. A relay too slow for its bandwidth runs late."""
    if seen.delay_ms is None:
        return ["the emulated path carried nothing"]
    found = []
    if abs(seen.delay_ms - delay_ms) > max(DELAY_MS_ALLOWED, DELAY_SHARE_ALLOWED * delay_ms):
        found.append(
            f"the emulated path could not keep up: it added {seen.delay_ms:.1f} ms to a round "
            f"trip, not {delay_ms:g} ms"
        )
    if seen.overruns > max(OVERRUN_SHARE_ALLOWED, loss_percent / 100 / 10) * seen.packets:
        found.append(
            f"the emulated path could not keep up: it dropped {seen.overruns:,} packets that it "
            "should have carried"
        )
    return found
