import os

import pytest
from hypothesis import settings

import rpslab
from lab_support import ROOT
from rpslab.startup import skip_unused_grammar

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
skip_unused_grammar()

# Every test in local/ has the first. The others give hosts or a chapter to measure with.
LOAD_FIXTURES = {"as_root", "hosts", "chapter"}


@pytest.hookimpl(tryfirst=True)  # before -m and xdist read the marks
def pytest_collection_modifyitems(config, items):
    """Says which tests are slow, and which run one after another in one process."""
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        sends_load = marks & {"load", "rivals"} or LOAD_FIXTURES & set(item.fixturenames)
        if "guest" in marks or (sends_load and "quick" not in marks):
            item.add_marker("slow")
        if "guest" in marks or sends_load:
            item.add_marker(pytest.mark.flaky(reruns=1))  # a neighbour's burst can spoil a trial
        if "guest" in marks:
            group = "guest"
        elif sends_load:
            group = "load"
        elif "build" in item.fixturenames:
            group = "jsond"  # so that each build of it is made once
        elif "stored" in item.fixturenames:
            group = "stored"
        else:
            group = item.path.stem  # so that a file's fixtures are made once
        if hasattr(config, "workerinput"):  # elsewhere, `-k gro` would match this mark's name
            item.add_marker(pytest.mark.xdist_group(group))


def _refusing_skips(report):
    """CI has every tool, so there a test or a file that skips has failed."""
    if report.skipped and os.environ.get("RPSLAB_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refusing_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refusing_skips((yield))


@pytest.fixture(autouse=True, scope="session")
def own_journal_and_lock(tmp_path_factory):
    """The tests neither block a real run on this machine nor see its journal."""
    os.environ["RPSLAB_STATE"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def fake_lab(monkeypatch, tmp_path):
    from fakes import FakeLab  # slow to import

    return FakeLab(monkeypatch, tmp_path)


@pytest.fixture(scope="session")
def stored():
    """The repository's own runs, which take seconds to read."""
    return rpslab.load(ROOT / "data")
