"""What a run will measure: the one list that `plan`, the quote, and the progress line read."""

from collections.abc import Sequence

from rpslab.chapters.catalog import Entry, all_rounds
from rpslab.chapters.expansion import expand
from rpslab.chapters.planting import planted
from rpslab.chapters.search_inputs import catalogue_stages
from rpslab.measure.duration import NOTEBOOK_SECONDS, UNDECLARED_SECONDS, Work, work_of
from rpslab.measure.planning import PlannedExperiment, Planner
from rpslab.tune.reading import read_candidates
from rpslab.tune.stages import Stages


class Agenda:
    def __init__(self, planner: Planner, entries: Sequence[Entry]) -> None:
        rounds, options = all_rounds(), planner.options
        self.plans: dict[str, list[PlannedExperiment]] = {}
        self.work: dict[str, Work] = {}
        for own in (entry.round for entry in entries if entry.round):
            asked = expand(own, rounds, planner.server, options)
            asked += [planted(own, planner.server, each) for each in own.planted_percents]
            plans, likely = planner.plans(asked), []
            if own.search or own.catalogue:
                stages = (
                    catalogue_stages(planner, own)
                    if own.catalogue
                    else Stages(own, rounds, planner, read_candidates(planner, rounds))
                )
                steps = planner.plans(stages.likely_after(stages.lines_by_traffic()))
                known = len(stages.lines_by_traffic()) + len(stages.first_of_the_new())
                plans, likely = plans + steps[:known], steps[known:]
            self.plans[own.name] = plans
            unknown = 0 if plans or own.search else UNDECLARED_SECONDS[options.profile]
            self.work[own.name] = work_of(plans + likely, options) + Work(unknown, NOTEBOOK_SECONDS)
        self.total = sum(self.work.values(), Work())
        self.seconds = {name: work.seconds() for name, work in self.work.items()}
