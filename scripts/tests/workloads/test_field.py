"""The field chapter, measured for real on small servers."""

import sys

import pytest

from rpslab import load
from rpslab.analysis.verdicts import judge_run
from rpslab.chapters.new_chapter import write_notebook
from rpslab.errors import LabError
from rpslab.root import lab_root

ROUND = {"name": "field"}
SERVE = f"{sys.executable} -m http.server --bind {{host}}"
RIVALS = {
    "good": f'duet = true\nbuild = "cp reply json"\nstart = "{SERVE} -d {{dir}} {{port}}"',
    "wrong": f'duet = true\nbuild = "echo no > json"\nstart = "{SERVE} -d {{dir}} {{port}}"',
    "no-tool": 'start = "x"\ntoolchain = ["no-cc"]\ninstall = {apt = "get cc", dnf = "get cc"}',
    "no-lib": 'start = "x"\nbuild = "echo no z.h; false"\ninstall = {apt = "get z", dnf = "get z"}',
}


@pytest.fixture
def small_lab(tmp_path, monkeypatch):
    """A lab with its own rivals, whose ladder is one round."""
    real, root = lab_root(), tmp_path / "lab"
    for name, manifest in RIVALS.items():
        folder = root / "server/rivals" / name
        folder.mkdir(parents=True)
        (folder / "server.toml").write_text(manifest)
        (folder / "reply").write_text('{"message": "Hello, World!"}')
    for name in ("notebooks", "data"):
        (root / name).mkdir()
    for name in ("mkdocs.yml", "data/published"):
        (root / name).symlink_to(real / name)
    for path in (real / "server").iterdir():
        if path.name != "rivals":
            (root / "server" / path.name).symlink_to(path)
    knobs = [
        {"kind": "netfilter", "value": "none"},
        {"kind": "server-flag", "name": "seccomp", "value": "off"},
    ]
    ladder = {"name": "rung", "ladder": True, "knobs": knobs}
    write_notebook(root / "notebooks/01-rung.ipynb", [("round", f"ROUND = {ladder}")])
    monkeypatch.setenv("RPSLAB_ROOT", str(root))
    return root


def test_a_bad_rival_costs_only_itself(small_lab, chapter, tmp_path):
    with pytest.raises(LabError, match=r"wrong answered GET /json with 'no"):
        chapter("field").measure(ROUND | {"rivals": ["wrong", "no-tool", "no-lib", "good"]})

    (run,) = load(tmp_path / "data").opened
    results = {result.name: result for result in judge_run(run)}
    assert {name for name in results if results[name].pairs} == {
        "jsond",
        "good",
        "good-against-jsond",
    }
    assert results["good"].solo["a"].rate > 0 and results["good"].solo["b"].trial.memory_kib > 1000

    # jsond keeps its own tuned flags against a server that has none.
    versus = results["good-against-jsond"]
    assert (versus.a.server, versus.b.server) == ("jsond", "good")
    assert {"server-flag seccomp=off", "netfilter=none"} <= set(map(str, versus.a.knobs))
    assert "netfilter=none" in map(str, versus.b.knobs)
    ((a,), (b,)) = (versus.pairs[0][arm] for arm in "ab")
    assert "jsond" in a.trial.server_command and "http.server" in b.trial.server_command

    assert "no-cc: install it with `get cc`" in results["no-tool"].reason
    assert "no z.h" in results["no-lib"].reason and "`get z`" in results["no-lib"].reason


def test_a_rival_also_meets_jsond_under_other_loads(small_lab, chapter, tmp_path):
    loads = {"slow": {"rate": 50, "connections": 2}, "far": {"delay_ms": 40, "connections": 2}}
    chapter("field").measure(ROUND | {"rivals": ["good"], "rival_loads": loads})
    (run,) = load(tmp_path / "data").opened
    slow, far = (result for result in judge_run(run) if result.plan.role == "rival")
    assert (slow.name, slow.b.server, slow.b.load.rate) == ("good-slow", "good", 50)
    assert (far.name, far.a.server, far.a.load.delay_ms) == ("good-far", "jsond", 40)
    assert slow.experiment.setups and far.experiment.setups
    assert not far.b.knobs


def test_the_users_server_joins_and_its_secret_is_not_stored(small_lab, chapter, tmp_path):
    lab = chapter(
        "field",
        server_dir=str(small_lab / "server/rivals/good"),
        headers="Authorization: Bearer planted-secret",
    )
    lab.measure(ROUND | {"rivals": []})
    assert list(load(tmp_path / "data").comparisons.query("role == 'versus'").subject) == ["good"]
    stored = [path.read_text() for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert any("Authorization" in text for text in stored)
    assert not any("planted-secret" in text for text in stored)
