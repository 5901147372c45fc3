"""Before a plan's first trial: build what it needs, then store it for good."""

from collections.abc import Sequence
from dataclasses import replace

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.load.generator import Unavailable
from rpslab.measure.path.relay import built_relay
from rpslab.measure.planning import PlannedExperiment
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import Folder
from rpslab.measure.session import RunSession
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.store.records import Plan
from rpslab.store.runs import StoredExperiment

_FIXED = {"method", "generator", "setups", "arms", "contrasts"}


def prepared(session: RunSession, plans: Sequence[PlannedExperiment]) -> list[PlannedExperiment]:
    unbuildable: dict[Server, str] = {}
    with session.target.testbed() as bed:
        built = [_built(session, bed, planned, unbuildable) for planned in plans]
    for planned in built:
        _store(session, planned)
    return built


def _built(
    session: RunSession, bed: Testbed, planned: PlannedExperiment, unbuildable: dict[Server, str]
) -> PlannedExperiment:
    """With each arm's digest; or skipped, for what shows only when a build fails."""
    plan = planned.plan
    if plan.not_run:
        return planned
    try:
        session.generator(plan.generator).install(bed, session.report)
        for client in bed.clients if any(arm.traffic.has_path for arm in planned.arms) else ():
            built_relay(client.host.machine)
        # The run's own server has been built, or the run would not have begun.
        for server in (arm.server for arm in planned.arms if arm.server is not session.server):
            if server not in unbuildable:
                session.report(f"{server.name}: building")
                unbuildable[server] = _build_failure(server, bed.server)
            if unbuildable[server]:
                raise Unavailable(unbuildable[server])
    except Unavailable as why:
        skipped = {"not_run": "skipped", "reason": str(why)}
        return replace(planned, plan=plan.model_copy(update=skipped))
    digests = {arm.name: arm.server.digest(bed.server, arm.settings) for arm in planned.arms}
    arms = [arm.model_copy(update={"digest": digests.get(arm.name, "")}) for arm in plan.arms]
    return replace(planned, plan=plan.model_copy(update={"arms": arms}))


def _build_failure(server: Server, endpoint: Endpoint) -> str:
    if not isinstance(server, Folder):
        return ""
    try:
        server.command(endpoint, 0, ())
    except ConnectionLost:
        raise
    except LabError as error:
        fix = server.manifest.install.get("dnf" if endpoint.host.has("dnf") else "apt")
        last_words = " ".join(str(error).split())[-240:]
        return f"its build failed ({last_words})" + (f"; it needs `{fix}`" if fix else "")
    return ""


def _store(session: RunSession, planned: PlannedExperiment) -> None:
    writer, name = session.writer, f"{planned.folder}/plan.json"
    writer.add(name, planned.plan)
    stored = StoredExperiment(writer.run, writer.folder / name).plan
    fresh = Plan.model_validate_json(writer.encoded(name, planned.plan))
    then, now = (plan.model_dump(include=_FIXED, exclude_none=True) for plan in (stored, fresh))
    if then != now:
        raise LabError(
            f"{writer.folder.name} began {planned.folder} with other knobs, points, parameters or "
            "binaries. Give the ones that it began with, or start a new run."
        )
    if planned.plan.not_run:
        writer.add_setup(f"{planned.folder}/not-run", {})  # an empty record, to checksum the plan
