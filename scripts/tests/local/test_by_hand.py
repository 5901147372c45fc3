"""A chapter's commands, taken from its page and pasted into a shell."""

import html
import re
import subprocess

import pytest

from namespace_shell import in_namespace
from rpslab.chapters.by_hand import by_hand_view
from rpslab.chapters.catalog import read_catalog
from rpslab.chapters.round import parse_round

pytestmark = pytest.mark.quick

KNOBS = [
    {"kind": "netfilter", "value": "none"},
    {"kind": "offload", "name": "generic-receive-offload", "value": "on"},
    {"kind": "sysfs", "name": "/sys/class/net/{nic}/gro_flush_timeout", "value": "2000"},
    {"kind": "qdisc", "value": "pfifo_fast"},
]
PAGE = by_hand_view(parse_round({"name": "firewall", "knobs": KNOBS})).html
HOST = """set +e; nft add table inet mine
look() {
    echo @ $(nft list tables; ethtool -k nic0 | grep generic-receive
        cat /sys/class/net/nic0/gro_flush_timeout; tc qdisc show dev nic0 | cut -d' ' -f2)
}
"""
STOCK = "table inet mine generic-receive-offload: off 0 noqueue"
TUNED = "generic-receive-offload: on 2000 pfifo_fast"


def blocks(page):
    return [html.unescape(text) for text in re.findall("<code>(.*?)</code>", page, re.DOTALL)]


AS_PRINTED = blocks(PAGE)[0]
SAVE, APPLY, UNDO = (text.replace("CLIENT_ADDRESS", "192.0.2.9") for text in blocks(PAGE))


def pasted(folder, *steps, shell="bash"):
    """Whether each step succeeded, and the host's state after it."""
    script = HOST + "".join(f'{step}\necho "@ $?"; look\n' for step in steps)
    said = [line[2:] for line in in_namespace(script, folder, shell) if line.startswith("@ ")]
    return [(status == "0", state) for status, state in zip(said[::2], said[1::2], strict=True)]


def test_all_three_steps_are_labelled_and_in_sight():
    assert "<details" not in PAGE
    assert re.findall(r"Step \d|<pre>", PAGE) == [
        *("Step 1", "<pre>", "Step 2", "<pre>", "Step 3", "<pre>")
    ]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_second_save_keeps_the_first_and_undo_puts_it_back(tmp_path, shell):
    states = [STOCK, TUNED, TUNED, STOCK]
    assert pasted(tmp_path, SAVE, APPLY, SAVE, UNDO, shell=shell) == [(True, s) for s in states]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "bad_save",
    [
        pytest.param(":\nfalse", id="skipped"),
        pytest.param(AS_PRINTED, id="placeholder"),
        pytest.param(f"setpriv --reuid=65534 sh <<'PASTE'\n{SAVE}\nPASTE", id="no root"),
        *(
            pytest.param(f"(\n{tool}() {{ return 127; }}\n{SAVE}\n)", id=f"no {tool}")
            for tool in ("nft", "ethtool", "tc", "sed")
        ),
    ],
)
def test_a_failed_save_stops_the_change_and_the_undo_but_not_the_next_save(tmp_path, bad_save):
    tmp_path.chmod(0o777)
    assert pasted(tmp_path, bad_save, APPLY, UNDO, SAVE, APPLY, UNDO) == [
        *[(False, STOCK)] * 3,
        *[(True, STOCK), (True, TUNED), (True, STOCK)],
    ]


def test_a_failed_undo_keeps_the_save(tmp_path):
    broken = f"(\nnft() {{ return 1; }}\n{UNDO}\n)"
    *_, (succeeded, _), again = pasted(tmp_path, SAVE, APPLY, broken, UNDO)
    assert not succeeded
    assert again == (True, STOCK)


def test_every_chapters_commands_parse():
    pages = [by_hand_view(entry.round).html for entry in read_catalog() if entry.round]
    found = [block for page in pages for block in blocks(page)]
    assert found
    for block in found:
        subprocess.run(["sh", "-n"], input=block, text=True, check=True)
