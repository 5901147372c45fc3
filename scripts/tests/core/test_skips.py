"""In CI a skip is a failure, so that a missing tool cannot pass unseen."""

import os
import shutil
import subprocess
import sys

import pytest

from lab_support import ROOT

SKIPPING = {
    "test": "def test_it(): pytest.skip('no tool')",
    "file": "pytest.skip('no tool', allow_module_level=True)",
}


@pytest.mark.parametrize("what", SKIPPING)
def test_ci_refuses_a_skip(tmp_path, what):
    shutil.copy(ROOT / "scripts/tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{SKIPPING[what]}\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path,
        env=os.environ | {"RPSLAB_NO_SKIPS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert "skipped in CI" in done.stdout
