"""A short, seeded libFuzzer run. JSOND_FUZZ_SECONDS makes it a long one."""

import os
import subprocess

import pytest

from jsond_harness import SERVER, need, request

SEEDS = [
    request("/json?a=b", "Connection: keep-alive") + request("/plaintext", method="HEAD"),
    request("http://host:80/echo", "Expect: 100-continue", method="PUT", body=b"hello"),
    request("/echo", "Transfer-Encoding: chunked") + b"2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n",
    b"OPTIONS * HTTP/1.0\r\nConnection: close\r\n\r\n",
    request("/json", "Pad: " + "x" * 16_340),
    b"HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\nok",
]


@pytest.mark.slow
def test_fuzz(tmp_path):
    need("clang")
    sources = [path for path in (SERVER / "src").glob("*/*.c") if path.name != "main.c"]
    flags = ["-O1", "-g", "-D_GNU_SOURCE", "-fsanitize=fuzzer,address,undefined"]
    flags += ["-fno-sanitize-recover=all", f"-I{SERVER / 'src'}"]
    fuzzer, corpus = tmp_path / "fuzz", tmp_path / "corpus"
    subprocess.run(["clang", *flags, SERVER / "tests/fuzz.c", *sources, "-o", fuzzer], check=True)
    corpus.mkdir()
    for number, seed in enumerate(SEEDS):
        (corpus / str(number)).write_bytes(b"\x04" + seed)

    seconds = os.environ.get("JSOND_FUZZ_SECONDS")
    length = f"-max_total_time={seconds}" if seconds else "-runs=20000"
    # Clang 14's ASan clashes with the wide address randomisation of some kernels.
    command = [
        "setarch",
        "--addr-no-randomize",
        fuzzer,
        "-seed=1",
        "-max_len=20000",
        length,
        corpus,
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-5000:]
    print(result.stderr[-300:])
    assert "Done" in result.stderr
