"""What a setting gains and costs under each traffic, in words."""

from collections.abc import Iterable

from rpslab.store.records import StoredEffect

MANY_TIMES = 2


def effect_in_words(effect: StoredEffect) -> str:
    """As in "7.0 times faster for far clients on a lossy path"."""
    if effect.note and effect.verdict in ("faster", "slower"):
        return f"{effect.note} {effect.about}"
    if effect.note:
        return f"no verdict {effect.about} ({effect.note})"
    ratio, better = effect.ratio or 1, effect.verdict == "faster"
    if effect.verdict not in ("faster", "slower"):
        return f"no detectable effect {effect.about}"
    times = max(ratio, 1 / ratio)
    many = f"{times:,.{int(times < 10)}f} times" if times >= MANY_TIMES else ""
    if effect.objective == "rate":
        size = many or f"{abs(ratio - 1):.0%}"
        return f"{size} {'higher' if better else 'lower'} peak rate {effect.about}"
    size = many or f"{abs(1 / ratio - 1):.0%}"
    if effect.objective == "cpu":
        return f"{size} {'less' if better else 'more'} CPU per request {effect.about}"
    which = " for the slowest 1% of requests" if effect.objective == "p99" else ""
    return f"{size} {'faster' if better else 'slower'}{which} {effect.about}"


def trade(effects: Iterable[StoredEffect]) -> str:
    """The gains, the costs, and what is not known. With neither, the traffic that was tried."""
    effects = list(effects)
    moved = [
        each for verdict in ("faster", "slower") for each in effects if each.verdict == verdict
    ]
    undecided = [each for each in effects if each.note and each not in moved]
    said = [effect_in_words(each) for each in (*moved, *undecided)]
    ties = "" if moved else ", or ".join(each.about for each in effects if not each.note)
    return "; ".join([*said, f"no detectable effect {ties}"] if ties else said)


def status_from(effects: Iterable[StoredEffect]) -> str:
    verdicts = {each.verdict for each in effects}
    if {"faster", "slower"} <= verdicts:
        return "depends"
    if "faster" in verdicts:
        return "helps"
    return "harms" if "slower" in verdicts else "no-detectable-effect"
