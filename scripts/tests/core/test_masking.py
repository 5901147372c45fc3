"""Only what is known to be safe is left of a command, a path, a file or a log."""

import pytest

from rpslab.masking import masked_command, masked_file, masked_log, masked_path, program_in
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.servers.identity import keyed_digest
from rpslab.model.options import parse_options
from rpslab.store.scrub import Scrubber


@pytest.mark.parametrize(
    ("command", "stored", "name"),
    [
        ("app {host}:{port} -w4 --cache=64m --tls off --token $TOKEN", None, "app"),
        ("redis-server --requirepass abc", "redis-server --requirepass ?", "redis-server"),
        ("app --api-key=abc --pin 1234 12345678", "app --api-key=? --pin ? ?", "app"),
        ("env TOKEN='a b' /opt/acme/app", "env TOKEN=? ?/app", "app"),
        ("app redis://:pw@db.corp db.corp YWJjZA== a=b", "app ? ? ? ?", "app"),
        ("mysqld -phunter2 -m hunter2", "mysqld -p? -m ?", "mysqld"),
        ("app --password 'a; b && c'", "app --password ?", "app"),
        ("cd /srv/x && taskset -c 0 ./app; exit", "cd ? && taskset -c 0 ?/app; exit", "cd"),
        ("python3 -m http.server -d site", "python3 -m http.server -d ?", "http.server"),
        ("node /srv/main.js secret", "node ?/main.js ?", "node"),
        ("sh -c 'app hunter2' hunter3", "sh -c ? ?", "sh"),
    ],
)
def test_a_command(command, stored, name):
    assert masked_command(command).replace("<hidden>", "?") == (stored or command)
    assert program_in(command) == name


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        ("/", "/"),
        ("/json?n=5&access_token=abc&YWJjZA==", "/json?n=5&access_token=<hidden>&<hidden>"),
        ("/hooks/42/T0K3N", "/<hidden>/42/<hidden>"),
    ],
)
def test_a_path(path, stored):
    assert masked_path(path) == stored


def test_a_path_is_masked_only_where_it_is_one():
    said = Scrubber({}, set(), ["/sec"]).text("GET /sec @ http://h:80/sec\nRequests/sec: 5")
    assert said == "GET /<hidden> @ http://h:80/<hidden>\nRequests/sec: 5"


def test_a_file():
    lines = ["workers 3;", "password 1234", "db: pg://u:p@h", "hunter2", "}", "gzip = on"]
    kept = ["workers 3;", "<hidden>", "<hidden>", "<hidden>", "}", "gzip = on"]
    assert masked_file("\r\n".join(lines)).splitlines() == kept


def test_a_log():
    log = "cannot reach db.corp as hunter2\n{'Cookie': 'unknown'}\nout of memory"
    assert masked_log(log, ["redis://:hunter2@db.corp"]) == (
        "cannot reach <hidden> as <hidden>\n{'Cookie': <hidden>\nout of memory"
    )


def test_a_digest_cannot_be_recomputed_without_the_users_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "mine"))
    mine = keyed_digest("app hunter2")
    assert mine == keyed_digest("app hunter2") != keyed_digest("app hunter3")
    assert (tmp_path / "mine/rpslab/digest-key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a-readers"))
    assert keyed_digest("app hunter2") != mine


def test_an_example_keeps_its_commands_and_paths_and_what_is_added_to_it_does_not():
    given = {"server": "shop", "requests": "server/examples/shop/mix.txt", "services": "db pw"}
    options = parse_options(given)
    server = choose_server(options)
    assert server.template == server.manifest.start != masked_command(server.template)
    assert server.services == [*(each.start for each in server.manifest.services), "db <hidden>"]
    assert not options.private_paths


def test_a_user_may_opt_in():
    options = parse_options({"server_cmd": "app fast", "path": "/items", "store_in_full": True})
    assert choose_server(options).template == "app fast"
    assert not options.private_paths
