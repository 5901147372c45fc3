"""Keeping this machine from sleeping while it drives others."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Each holds off sleep for as long as the command after it runs.
_INHIBITOR = (
    ["caffeinate", "-is"]
    if sys.platform == "darwin"
    else ["systemd-inhibit", "--what=sleep:idle", "--who=rpslab", "--why=Measuring on other hosts"]
)


@contextmanager
def awake() -> Iterator[None]:
    """`cat` ends when its input does, so even a killed lab lets the machine sleep again."""
    if not shutil.which(_INHIBITOR[0]):
        yield
        return
    with subprocess.Popen(
        [*_INHIBITOR, "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # the clean-up after Ctrl-C takes minutes
    ):
        yield
