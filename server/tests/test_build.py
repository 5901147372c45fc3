"""The Makefile's variables, and the floor."""

import subprocess

import pytest

from jsond_harness import GREETING, SERVER, make


@pytest.mark.slow
def test_a_variable_changes_the_build_and_nothing_else_does(run, tmp_path):
    def symbols():
        return subprocess.check_output(["nm", tmp_path / "jsond"], text=True)

    plain = ["MARCH=generic", "LTO=off"]
    program = make(tmp_path, "OPT=0", *plain)
    assert " text_trim" in symbols()
    assert run([program]).connect().get().body == GREETING
    built = program.stat().st_mtime_ns
    assert make(tmp_path, "OPT=0", *plain).stat().st_mtime_ns == built
    make(tmp_path, "OPT=2", *plain)
    assert " text_equals" not in symbols()  # inlined
    assert " buffer_commit" in symbols()  # but not across files


def test_link_time_optimisation_inlines_across_files_but_keeps_the_serializer(build):
    symbols = subprocess.check_output(["nm", *build("release")], text=True)
    assert " buffer_commit" not in symbols
    assert " json_put_object" in symbols


@pytest.mark.slow
def test_pgo_trains_by_itself(run, tmp_path):
    program = make(tmp_path, "PGO=on", "CFLAGS=-Werror")
    assert list(tmp_path.glob("*request.gcda"))
    assert b"gcov" not in subprocess.check_output(["nm", program])
    assert run([program]).connect().get().body == GREETING


@pytest.mark.slow
def test_without_io_uring_headers_it_builds_and_says_so(run, tmp_path):
    server = run([make(tmp_path, "OPT=0", "LTO=off", "CFLAGS=-Werror -DJSOND_NO_IO_URING")])
    assert "headers are older" in server.stderr()
    assert server.connect().get().body == GREETING


def test_a_bad_variable_is_refused(tmp_path):
    command = ["make", "-C", SERVER, f"BUILD={tmp_path}", "LTO=yes"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "use one of on off" in result.stderr


@pytest.mark.parametrize("has_xxhash", [True, False])
@pytest.mark.slow
def test_bench_needs_xxhash_only_for_the_transports(tmp_path, monkeypatch, capfd, has_xxhash):
    if not has_xxhash:
        (tmp_path / "xxhash.h").write_text("#error not installed\n")
        monkeypatch.setenv("CPATH", str(tmp_path))
    make(tmp_path, "bench", "OPT=0", "LTO=off", "TRANSPORTS_FLAGS=-O0")
    assert (tmp_path / "floor").exists()
    assert (tmp_path / "transports").exists() == has_xxhash
    assert ("libxxhash-dev" in capfd.readouterr().out) != has_xxhash


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("floor")
    make(folder, str(folder / "floor"), "CFLAGS=-Werror")
    return folder / "floor"


def test_the_floor_sends_as_many_bytes_as_jsond(run, floor, backend):
    server = run([floor], backend=backend)
    try:
        client, expected = server.connect(), run().connect().get()
        for reply in [client.get() for _ in range(1000)]:
            assert reply.body == expected.body
            assert {k: len(v) for k, v in reply.fields.items()} == {
                k: len(v) for k, v in expected.fields.items()
            }
    finally:
        server.process.kill()  # it has no clean way to stop
        server.process.wait()
