import pytest

from rpslab import Chapter


@pytest.fixture
def chapter(tmp_path, monkeypatch):
    """Makes a chapter that measures on this machine: one smoke set-up, unless told otherwise."""
    monkeypatch.setenv("RPSLAB_STATE", str(tmp_path / "state"))
    usual = {"profile": "smoke", "setups": 1, "connections": 4, "data": str(tmp_path / "data")}
    return lambda name, **given: Chapter(name, usual | given)
