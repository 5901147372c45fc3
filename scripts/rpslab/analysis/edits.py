"""Whether a chapter still declares what a stored experiment measured."""

from pydantic import ValidationError

from rpslab.chapters.round import Round, Sweep
from rpslab.store.records import Plan

_DECIDING = {"knobs", "against", "variants", "controls", "needs", "method"}


def edited(round: Round, plan: Plan) -> bool:
    if plan.method == "sweep":
        now = round.sweeps.get(plan.name)
        return _sweep_edited(now, plan) if now else bool(round.sweeps)
    if not plan.round:
        return False
    stored = plan.round.model_dump(include={"name", *_DECIDING})
    for variant in (stored.get("variants", {}) | stored.get("controls", {})).values():
        if path := variant.pop("path", ""):  # older runs have it beside the load
            variant["load"] = variant.get("load", {}) | {"path": path}
    try:
        then = Round.model_validate(stored)
    except ValidationError:  # it has a field that no round can have here
        return True
    return _measured(then) != _measured(round)


def _measured(round: Round) -> dict[str, object]:
    wording = {"__all__": {"change"}}
    return round.model_dump(include=_DECIDING, exclude={"variants": wording, "controls": wording})


def _sweep_edited(sweep: Sweep, plan: Plan) -> bool:
    if list(sweep.points) != [arm.name for arm in plan.arms] or sweep.contrasts != plan.contrasts:
        return True
    # Format 1 has "wrk" for "wrk-beside-oha" too; the points' traffic tells those apart.
    return not sweep.generator.startswith(plan.generator) or any(
        sweep.flags | point.flags != arm.flags
        or (point.traffic and point.traffic.model_dump()) != arm.traffic
        or point.client_hosts != arm.client_hosts
        or any(
            getattr(arm.load, k, v) != v
            for k, v in (point.load.model_dump(exclude_unset=True) if point.load else {}).items()
        )
        or any(s.value != k.value for s in point.knobs for k in arm.knobs if s.key == k.key)
        for point, arm in zip(sweep.points.values(), plan.arms, strict=True)
    )
