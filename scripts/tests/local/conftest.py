import os

import pytest

from rpslab.measure.servers.custom import choose_server
from rpslab.measure.session import open_session
from rpslab.measure.targets.local import LocalTarget
from rpslab.model.options import parse_options


@pytest.fixture(autouse=True)
def as_root():
    if os.geteuid() != 0:
        pytest.skip("it looks inside namespaces and other users' processes: run it as root")


@pytest.fixture
def session(tmp_path):
    given = {"profile": "smoke", "data": str(tmp_path), "run": "run-test", "connections": 16}
    options = parse_options(given)
    with open_session(LocalTarget(), options, choose_server(options), print) as opened:
        yield opened
