import gzip
import re

import pytest

from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.store.importing import imports, wrk
from rpslab.store.published import table

REPORT = """\
Running 10s test @ http://user:hunter2@10.1.2.3:8080/json?token=abc
  2 threads and 64 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency   812.40us  310.11us  12.02ms   81.20%
    Req/Sec    39.70k     2.10k   44.01k    70.50%
  Latency Distribution
     50%  770.00us
     75%    0.94ms
     90%    1.13ms
     99%    1.02s
  790120 requests in 10.01s, 114.53MB read
  Socket errors: connect 1, read 2, write 3, timeout 4
  Non-2xx or 3xx responses: 7900
Requests/sec:  78933.07
Transfer/sec:     11.44MB
"""
FIGURES = {
    "requests_per_sec": 78933.07,
    "requests": 790120,
    "threads": 2,
    "connections": 64,
    "p50_us": 770,
    "p90_us": 1130,
    "p99_us": 1_020_000,
    "socket_errors": 10,
    "non_2xx": 7900,
    "ranked": True,
}
PERF_SCRIPT = """\
# captured on: some day
web worker  411/412 [001]  90.125:     250000 cpu-clock:pppH:
\tffffffff81a01234 tcp_sendmsg+0x14 ([kernel.kallsyms])
\t    7f12ab34cd56 std::send(int, char)+0x1a (/home/someone/lib.so (deleted))
\t          401000 [unknown] ([unknown])

web worker  411/412 [001]  90.126:     250000 cpu-clock:pppH:
\t          401020 main+0x20 (/srv/web)
"""
FOLDED = {"web worker;[unknown];std::send(int, char);tcp_sendmsg_[k]": 1, "web worker;main": 1}


AS_SAVED = {
    "crlf": REPORT.replace("\n", "\r\n"),
    "bom": REPORT.encode("utf-8-sig"),
    "utf-16": REPORT.replace("\n", "\r\n").encode("utf-16"),
    "latin-1": ("Größe\n" + REPORT).encode("latin-1"),
    "greek micro": REPORT.replace("us ", "\u03bcs ").replace("us\n", "\u03bcs\n"),
    "micro sign": REPORT.replace("us\n", "\u00b5s\n").encode("cp1252"),
    "long log": "compiling\n" * 12_790 + REPORT + "cleaning up\n" * 30_000,
    "gzip": gzip.compress(REPORT.encode()),
    "colours": re.sub(r"(\d+\.\d+)", "\x1b[1;32m\\1\x1b[0m", REPORT),
    "one line": " ".join(REPORT.split()),
    "no spaces": REPORT.replace(" ", ""),
    "double spaced": REPORT.replace("\n", "\n\n"),
    "no-break spaces": REPORT.replace(" ", "\u00a0"),
    "html": REPORT.replace(" ", "&nbsp;").replace("\n", "<br>"),
    "quoted": "# Running it\n\n```\n" + re.sub(r"(?m)^", "> ", REPORT) + "```\n99% 5ms, we hope",
    "bold": REPORT.replace("Requests/sec:", "**Requests/sec:**"),
    "ci log": re.sub(r"(?m)^", "2026-01-01T10:00:00.123Z ", REPORT),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_report_as_people_save_it_is_the_same_import(run_import, content):
    [clean] = run_import(REPORT)
    [again] = run_import(content)
    assert {name: again[name] for name in FIGURES} == FIGURES
    assert (clean["new"], again["new"], again["id"]) == (True, False, clean["id"])


def test_what_is_stored_reads_back_the_same_and_holds_no_address(run_import, tmp_path):
    run_import("me@secret-host:~$ wrk -H 'Key: hunter2'\n" + REPORT, "--machine", "=1+1")
    [found], damaged = imports.stored(tmp_path / "data")
    assert (found.content, found.labels.machine, damaged) == (wrk.find(REPORT)[0][0], "=1+1", {})
    assert not re.search(r"hunter2|10\.1\.2\.3|token|secret", found.content.text)


def test_a_dry_run_stores_nothing(run_import, tmp_path):
    assert run_import(REPORT, "--dry-run")[0]["new"]
    assert not (tmp_path / "data").exists()


def test_richards_raw_output_agrees_with_his_table():
    reports, problems = wrk.find((lab_root() / "data/published/richards-c5n-twrk.txt").read_text())
    assert [r.requests_per_sec for r in reports] == list(table("richards-c5n").requests_per_sec)
    assert ({report.tool for report in reports}, problems) == ({"twrk"}, [])


def test_of_wrk2s_two_distributions_the_first_counts():
    recorded = "Latency Distribution (HdrHistogram - Recorded Latency)\n 99.000% 2.50s\n"
    [report], _ = wrk.find(REPORT.replace("Latency Distribution\n", recorded))
    assert (report.p99_us, report.load) == (2_500_000, "fixed-rate")


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("responses: 7900", "responses: 790120", "100% of the replies had an error status"),
        ("Running 10s", "Running 2m", "it was to last 120 s"),
        ("790120 requests", "0 requests", "no replies"),
        ("78933.07", "8933.07", "does not agree"),
    ],
)
def test_a_meaningless_rate_is_read_but_not_ranked(old, new, warning):
    [report], _ = wrk.find(REPORT.replace(old, new))
    assert not report.ranked
    assert warning in report.warnings[0]


def test_errors_count_after_the_rate_too():
    errors = (
        "Socket errors: connectionErrors 5, requestTimeouts 1,200\nNon-2xx or 3xx responses: 790120"
    )
    [report], _ = wrk.find(re.sub(r"  (Socket|Non-2xx).*\n", "", REPORT) + errors)
    assert (report.socket_errors, report.non_2xx, report.ranked) == (1205, 790120, False)
    assert wrk.find(report.text) == ([report], [])


def test_a_wrk2_run_too_short_to_calibrate_is_still_fixed_rate():
    by_thread = "39.70k     2.10k   44.01k    70.50%"
    [short], _ = wrk.find(REPORT.replace(by_thread, "-nan -nan 0.00 0.00%"))
    [idle], _ = wrk.find(REPORT.replace(by_thread, "0.00 0.00 0.00 -nan%"))
    assert (short.load, idle.load) == ("fixed-rate", "closed-loop")


def test_repeats_without_their_first_lines_are_counted(run_import):
    repeat = REPORT[REPORT.index("  790120") :].replace("7900\n", "790120\n")
    [row] = run_import(repeat + REPORT + repeat * 2)
    assert row["non_2xx"] == 7900
    assert row["warnings"][-1].startswith("left out: 3 more runs have no line like")


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("oha", "Summary:\n  Success rate:\t99.00%\n  Requests/sec:\t812.1234\n"),
        ("hey", "  Requests/sec:\t812.1234\nLatency distribution:\n  50% in 0.0021 secs\n"),
        ("h2load", "finished in 1.20s, 812.12 req/s, 1.10MB/s\n"),
        ("k6", "     http_req_duration..........: avg=2ms min=1ms\n"),
        ("ab", "Requests per second:    812.12 [#/sec] (mean)\n"),
        ("bombardier", "Statistics  Avg  Stdev  Max\n  Reqs/sec  812.12  40.10  901.00\n"),
        ("bpftrace", "@stacks[\n\t401020 main+3 (/srv/web)\n]: 12\n"),
    ],
)
def test_another_tools_output_is_named(run_import, tool, output):
    with pytest.raises(LabError, match=f"it is the output of {tool}[,.]"):
        run_import(output)


def test_a_percentile_with_no_samples_is_missing():
    [report], _ = wrk.find(REPORT.replace("770.00us", "0.00us"))
    assert report.p50_us is None


def test_a_cut_run_does_not_borrow_from_the_next():
    reports, problems = wrk.find(REPORT.partition("Requests/sec")[0].replace("64", "8") + REPORT)
    assert [report.connections for report in reports] == [64]
    assert problems[0].startswith("run 1 is cut short")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "empty"),
        ("unable to connect to 127.0.0.1:80 Connection refused", "unable to connect"),
        (REPORT.partition("33.07")[0], "cut short"),
        (REPORT.partition("Latency Distribution")[2], "whole report"),
        ("Chapter 1\nChapter 2\n", "holds no report"),
        (b"PERFILE2\0\0", "perf script"),
        (b"\x89PNG\0\0", "not text"),
        (gzip.compress(REPORT.encode())[:-20], "cannot be read"),
        (REPORT * 1001, "over 1000 runs"),
    ],
    ids=range(9),
)
def test_refusals_give_the_reason(run_import, content, reason):
    with pytest.raises(LabError, match=f"Cannot import .*input.txt: .*{reason}"):
        run_import(content)


def test_a_file_over_the_limit_stops_the_whole_command(run_import, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(LabError, match="over 200 MB"):
        run_import(REPORT, str(tmp_path / "huge"))
    assert not (tmp_path / "data").exists()


def test_perf_script_and_its_folded_stacks_are_one_profile(run_import):
    [first] = run_import(PERF_SCRIPT)
    [second] = run_import("".join(f"{stack} {count}\r\n" for stack, count in FOLDED.items()))
    assert (first["samples"], second["id"], second["new"]) == (2, first["id"], False)


def test_an_edited_import_is_named_and_left_out(run_import, tmp_path):
    [made] = run_import(REPORT)
    file = tmp_path / "data/imported" / made["id"] / "output.wrk.txt"
    file.write_text(file.read_text().replace("78933", "78934"))
    found, damaged = imports.stored(tmp_path / "data")
    assert (found, list(damaged)) == ([], [made["id"]])
