"""Every page must survive the stored runs with trials spoiled, as a busy machine spoils them."""

import random

import pytest

from rpslab.analysis.readings import Reading
from rpslab.analysis.tables import held, load
from rpslab.chapters.catalog import read_catalog
from rpslab.errors import LabError
from rpslab.site.replays import executed, replays_of


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.03, 0.7])
def test_no_notebook_fails(monkeypatch, share):
    def faults(reading):
        chance = random.Random(f"{reading.setup.folder.parts[-4:]} {reading.trial.outputs}")
        return ["a trial of 1 s ran for 2.00 s"] if chance.random() < share else []

    monkeypatch.setattr(Reading, "faults", property(faults))
    lab = load()
    replays = replays_of(read_catalog(), lab)
    with held(lab):
        outcomes = executed(replays, lab.data)
    assert (lab.comparisons.verdict == "invalid").sum() > 20
    assert {str(each) for each in outcomes if isinstance(each, LabError)} == set()
