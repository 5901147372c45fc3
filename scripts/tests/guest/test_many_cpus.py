"""The short form of rehearsal.py: `local` on four cores of two threads, as a user with sudo."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from guest import rehearsal
from jsond_harness import make

pytestmark = [pytest.mark.guest, pytest.mark.skipif(os.geteuid() != 0, reason="needs root")]


def test_each_of_the_servers_cpus_has_a_worker_and_a_queue(tmp_path):
    jsond = Path(make(tmp_path / "build", "MARCH=generic", "LDFLAGS=-static"))
    script = Path(__file__).with_name("one_trial.py").read_bytes()
    with rehearsal.newcomer(tmp_path, "amd64") as user:
        user.run("install /dev/stdin /var/tmp/jsond", input=jsond.read_bytes())
        said = user.python("-", "/var/tmp/jsond", input=script, stdout=subprocess.PIPE).stdout
        assert user.guest.run("ip netns list; pgrep 'jsond|wrk' || :") == ""
    seen = json.loads(said.splitlines()[-1])
    assert (seen["server"], seen["client"]) == ([0, 2], [4, 6])  # one thread of each core
    assert {"0", "2"} <= set(seen["workers"])
    assert [int(mask, 16) for mask in seen["xps"]] == [0b001, 0b100]
    assert [int(mask, 16) for mask in seen["rps"]] == [0b101, 0b101]
    sent = re.findall(r"pfifo_fast.*\n Sent \d+ bytes (\d+)", seen["qdiscs"])
    assert [int(packets) > 0 for packets in sent] == [True, True]
    assert seen["drift"] == []
