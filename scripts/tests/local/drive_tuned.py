"""Applies, verifies and rolls back profiles with TuneD's own loader and plug-ins, and no daemon.

Usage, with Debian's Python and in a namespace: drive_tuned.py FOLDER SHELL PROFILE...
SHELL runs while the profiles are applied.
"""

import subprocess
import sys
from pathlib import Path

# scripts/test unpacks TuneD here, since installing it would start it.
sys.path.insert(
    0, str(Path(__file__).parents[3] / ".cache/tests/tuned/usr/lib/python3/dist-packages")
)

from tuned import consts, hardware, logs, monitors, plugins, profiles, storage, units
from tuned.utils.global_config import GlobalConfig

folder, shell, *names = sys.argv[1:]
logs.get().setLevel("ERROR")
Path("/run/tuned-main.conf").write_text("reapply_sysctl = 0\n")
config, variables = GlobalConfig("/run/tuned-main.conf"), profiles.variables.Variables()
assert not config.get_bool(consts.CFG_REAPPLY_SYSCTL)
watchers, inventory = monitors.Repository(), hardware.Inventory(set_receive_buffer_size=False)
repository = plugins.Repository(
    *(watchers, storage.Factory(storage.PickleProvider()), inventory),
    *(hardware.DeviceMatcher(), hardware.DeviceMatcherUdev(), plugins.instance.Factory()),
    *(config, variables),
)
manager = units.Manager(repository, watchers, 0, inventory, config)
locator = profiles.Locator([folder])
loader = profiles.Loader(locator, profiles.Factory(), profiles.Merger(), config, variables)

manager.create(loader.load(names).units)
manager.start_tuning()
subprocess.run(shell, shell=True, check=True)
print("verified:", manager.verify_tuning(False), flush=True)
manager.stop_tuning(True)
