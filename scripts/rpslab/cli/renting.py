"""Renting the instances for a run: how long it should take, and each server's parameters."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rpslab.chapters.agenda import Agenda
from rpslab.chapters.catalog import Entry
from rpslab.cli.aws import asking, say
from rpslab.errors import LabError
from rpslab.measure.planning import Planner
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import choose_server, named_server, rival_names, server_names
from rpslab.measure.targets.aws import lifecycle
from rpslab.measure.targets.aws.access import standing_stacks
from rpslab.measure.targets.aws.equipment import equip, unavailable
from rpslab.measure.targets.aws.order import Order
from rpslab.model.options import Options
from rpslab.root import data_folder
from rpslab.store.runs import open_run
from rpslab.store.writer import new_run_id

ORDER_FLAGS = Order.__dataclass_fields__.keys() - {"minutes"}
STACK_MINUTES = 10  # assumed: to create it, install the lab's tools, and delete it


def must_rent(options: Options) -> bool:
    return options.target == "aws" and not options.hosts and not (options.run and standing_stacks())


@dataclass(frozen=True)
class Rental:
    options: Options
    order: Order
    planner: Planner
    agenda: Agenda
    servers: list[Server]  # whose toolchains are needed
    skipped: list[str]


def rental(
    options: Options, order: dict[str, Any], entries: Sequence[Entry], may_reboot: bool
) -> Rental:
    """It needs no account."""
    if options.run:  # its stack has gone, so a new instance of its type does what is left
        kind = open_run(data_folder(options.data), options.run, to_measure=True).hosts["server"]
        order = (
            order
            | {"instances": 1}
            | ({"server_types": (kind.instance_type,)} if kind.instance_type else {})
        )
        options = options.model_copy(update={"continues": options.run, "run": ""})
    if may_reboot:
        options = options.model_copy(update={"consent": f"{options.consent} reboot".strip()})
    chosen = [choose_server(options), *map(named_server, server_names(options)[1:])]
    racing = any(entry.round and entry.round.rivals for entry in entries)
    wanted = [*chosen, *map(named_server, rival_names() if racing else ())]
    skipped = [f"{each.name} is skipped: {why}." for each in wanted if (why := unavailable(each))]
    if not (able := [each.name for each in chosen if not unavailable(each)]):
        raise LabError(f"{skipped[0]} Choose another server.")
    if len(chosen) > 1:
        options = options.model_copy(update={"server": ",".join(able)})
    planner = Planner(options, choose_server(options))
    agenda = Agenda(planner, entries)
    seconds = agenda.total.seconds(len(order["server_types"]) * order["instances"])
    made = Order(STACK_MINUTES + math.ceil(seconds / 60), **order)
    return Rental(
        options, made, planner, agenda, [s for s in wanted if not unavailable(s)], skipped
    )


@contextmanager
def servers(
    options: Options, order: dict[str, Any], entries: Sequence[Entry], yes: bool
) -> Iterator[tuple[list[Options], dict[str, str]]]:
    """The parameters of a run on each server that is ready, and why any other is not."""
    # A person who reads the question can agree to reboots there. --yes cannot.
    made = rental(options, order, entries, may_reboot=not yes)
    reboots = (
        f"Each server will reboot {made.agenda.total.reboots} times."
        if made.options.consents_to("reboot")
        else "Tunings that reboot are skipped, to save time. To run them, add --consent reboot."
    )
    generators = {each.plan.generator for plans in made.agenda.plans.values() for each in plans}
    with lifecycle.rented(made.order, asking(yes, *made.skipped, reboots), say) as hosts_files:
        ready, lost = equip(hosts_files, made.servers, generators, say)
        each = [{"run": new_run_id(), "hosts": str(path)} for path in ready]
        yield [made.options.model_copy(update=own) for own in each], lost
