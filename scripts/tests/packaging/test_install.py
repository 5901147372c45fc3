"""Both ways to install, each in a new environment outside the checkout."""

import json
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from click.testing import CliRunner

from rpslab.cli.init import CONTENTS, init
from rpslab.errors import LabError
from rpslab.root import lab_root


def run(*command, cwd=None, **variables):
    inherited = {k: v for k, v in os.environ.items() if k not in ("RPSLAB_ROOT", "PYTHONPATH")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, lab_root())
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (lab_root() / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{lab_root().as_uri()}"


def installed_lab(source, tmp_path):
    """Installs the package and lays out a lab. Returns the command and the lab's folder."""
    environment, lab = tmp_path / "environment", tmp_path / "my lab"
    venv.create(environment, with_pip=True, symlinks=True)
    python, rpslab = environment / "bin/python", environment / "bin/rpslab"
    # Borrow the dependencies, to save minutes. A folder named in a .pth file has its own .pth
    # files ignored, so the checkout's editable install stays out of sight.
    [packages] = environment.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    (environment / "share").symlink_to(Path(sys.prefix, "share"))  # Jupyter's templates
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    run(python, "-m", "pip", "install", *flags, source(tmp_path))
    assert str(packages) in run(python, "-c", "import rpslab; print(rpslab.__file__)", cwd=tmp_path)

    run(rpslab, "init", lab, cwd=tmp_path)
    assert all((lab / name).exists() for name in CONTENTS)
    assert not (lab / "server/build").exists()
    return rpslab, lab


@pytest.mark.slow
def test_a_git_url_installs_a_package_that_lays_out_a_lab(tmp_path):
    rpslab, lab = installed_lab(git_url, tmp_path)
    assert "ready" in run(rpslab, "check", "netfilter", cwd=lab)


@pytest.mark.load
def test_a_wheel_lays_out_a_lab_that_runs(tmp_path):
    rpslab, lab = installed_lab(built_wheel, tmp_path)
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("installed; measuring needs root on Linux")
    for notebook in (lab / "notebooks").iterdir():
        if "netfilter" not in notebook.name:
            notebook.unlink()  # replaying them all is another test's job
    run(
        rpslab,
        "run",
        "--profile",
        "smoke",
        "-p",
        "setups",
        "1",
        "-p",
        "variants",
        "false",
        cwd=lab,
        RPSLAB_STATE=str(tmp_path / "state"),
    )
    rows = json.loads(run(rpslab, "results", "--json", cwd=lab))
    assert any(row["comparison"] == "netfilter" and row["ratio"] for row in rows)
    assert rows[0]["run"] in (lab / "site/chapters/netfilter.html").read_text(encoding="utf-8")


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "mkdocs.yml").write_text("mine")
    with pytest.raises(LabError, match=r"already has mkdocs\.yml"):
        CliRunner().invoke(init, [str(tmp_path)], catch_exceptions=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
