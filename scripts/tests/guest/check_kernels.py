"""Boots a kernel from each fragment, and has it serve /json. Too slow for the usual test run:

    pytest scripts/tests/guest/check_kernels.py

It needs root, and the Debian packages linux-source-6.1, flex, bison, bc, libelf-dev and libssl-dev.
"""

import hashlib
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from guest.emulator import CACHE, STATE
from rpslab.errors import LabError
from rpslab.measure.knobs.kernel import FRAGMENTS, RECIPE, cache_folder
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.servers.custom import named_server
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.measure.trials.arms import live_arm
from rpslab.model.arm import Arm
from rpslab.model.setting import Setting

pytestmark = pytest.mark.guest

SOURCE = "/usr/src/linux-source-6.1.tar.xz"
BUILD = Path(__file__).with_name("build-kernel.sh")


def built(guest, name):
    """The kernel's archive, which is built once for each version of its recipe."""
    inputs = [BUILD, RECIPE / "build.sh", *sorted(RECIPE.glob("*.config"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    archive = CACHE / f"kernels-{digest}" / f"{name}.tar"
    if not archive.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            source, config = Path(scratch, "linux-source-6.1"), Path(scratch, "config")
            config.write_text(guest.run('cat "/boot/config-$(uname -r)"'))
            subprocess.run(["tar", "-xf", SOURCE, "-C", scratch], check=True)
            subprocess.run(["sh", BUILD, source, config, archive.parent, name], check=True)
    return archive


@pytest.fixture(scope="module")
def target(hosts_file):
    return SshTarget(Inventory.read(hosts_file))


def give(target, archive, name):
    """Put a kernel where the knob's own build would have left it."""
    script = f"mkdir -p {cache_folder()} && cat >{cache_folder()}/{name}.tar"
    target.server.run(script, archive.read_bytes())


@pytest.mark.parametrize("name", FRAGMENTS)
def test_the_kernel_boots_and_serves(guest, target, name):
    with tarfile.open(built(guest, name)) as archive:
        config = archive.extractfile("./config").read().decode()
    assert "CONFIG_HZ=100\n" in config
    assert ("CONFIG_HARDENED_USERCOPY=y" in config) == (name == "general")

    give(target, built(guest, name), name)
    before = guest.run(STATE)
    jsond, kernel = named_server("jsond"), Setting(kind="kernel", value=name)
    with target.session():
        with target.testbed() as bed:
            assert knob_for(kernel).probe(bed, jsond) == ""
        with live_arm(target, Arm("b", jsond, [*jsond.stock, kernel]), 8080) as arm:
            assert arm.at_start["kernel"] == name
            assert guest.run("uname -r").endswith(f"-rpslab-{name}")
            assert guest.run(f"curl -sS {arm.running.url}/json") == '{"message":"Hello, World!"}'
    assert guest.run(STATE) == before


def test_a_kernel_that_panics_falls_back(guest, target):
    give(target, built(guest, "performance"), "performance")
    guest.run(f": >{cache_folder()}/performance.initrd")  # so it has no driver for its disk
    before = guest.run(STATE)
    broken = Arm("b", named_server("jsond"), [Setting(kind="kernel", value="performance")])
    with (
        pytest.raises(LabError, match="fell back"),
        target.session(),
        live_arm(target, broken, 8080),
    ):
        pytest.fail("the kernel must not have started")
    assert "Kernel panic" in guest.console()
    assert guest.run(STATE) == before
    guest.run(f"rm {cache_folder()}/performance.initrd")
