import pytest

from rpslab.errors import LabError
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import inventory_of
from rpslab.model.options import Options

CLEAN = 'server = "me@a"\nclients = ["b:2222"]\n'


def read(tmp_path, content):
    path = tmp_path / "hosts.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Inventory.read(path)


@pytest.mark.parametrize(
    "text", [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n"), "server='me@a'\nclients='b:2222'"]
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == Inventory("me@a", ("b:2222",))


def test_flags_give_the_same():
    options = Options(target="ssh", server_host="me@a", client_hosts="b, c")
    assert inventory_of(options) == Inventory("me@a", ("b", "c"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("server = a", "line 1.*\n"),
        ('server = "a"', "needs a server and clients"),
        ('server = "a"\nclient = "b"', "Did you mean clients"),
        ('server = "a"\nclients = []', "from 1 to"),
        ('server = "a"\nclients = ["b", "b"]', "named twice"),
        ('server = "-i key a"\nclients = "b"', "is not a host"),
        ('server = 7\nclients = "b"', "is not a host"),
        (CLEAN + 'address = "bench.example"', "IPv4 address"),
        (CLEAN + 'disposable = "false"', "without quotes"),
        (CLEAN + 'ssh_config = "absent"', "not a file"),
        (CLEAN.encode() + b'address = "\xe9"', "not UTF-8"),
        pytest.param("#" * 100_000, "over 64 KB", id="huge"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    with pytest.raises(LabError, match=f"hosts.toml.*{message}"):
        read(tmp_path, content)
