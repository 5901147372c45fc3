import os
import shutil
import subprocess

import pytest

from guest import emulator
from jsond_harness import make
from rpslab.measure.targets.inventory import Inventory


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """Each test must leave it as it found it. The last one, in test_reboots.py, powers it off."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["qemu-system-x86_64", "mmdebstrap"])):
        pytest.skip("needs root, QEMU and mmdebstrap")
    with emulator.booted(tmp_path_factory.mktemp("guest")) as booted:
        yield booted


@pytest.fixture(scope="module")
def hosts_file(guest):
    """The guest can reach nothing, so it is its own client."""
    inventory = Inventory("guest", ("guest",), ssh_config=str(guest.ssh_config))
    return inventory.write(guest.folder / "hosts.toml")


@pytest.fixture(scope="session")
def jsond(guest, tmp_path_factory):
    """Built here, since the guest's compiler would take minutes."""
    built = make(tmp_path_factory.mktemp("jsond"), "MARCH=generic", "LDFLAGS=-static")
    subprocess.run(["scp", "-q", "-F", guest.ssh_config, built, "guest:/var/tmp/jsond"], check=True)
    assert guest.run("uname -r").startswith("6.1.")
    return "/var/tmp/jsond"


@pytest.fixture(scope="session")
def server_cmd(jsond):
    return f"{jsond} --bind {{host}} --port {{port}} --workers 1 --backend epoll"
