"""Why a file gave nothing to import, in words that say what to do next."""

import re

_LOAD_TOOLS = {
    "oha": r"Success rate:\s+[\d.]+%|\"successRate\"",
    "hey": r"Details \(average, fastest, slowest\):\s+DNS\+dialup|\s50%+ in [\d.]+ secs",
    "h2load": r"finished in [\d.]+\w+, [\d.]+ req/s",
    "k6": r"http_req_duration(\.{3}|\"\s?[:,])",
    "ab": r"This is ApacheBench|Requests per second:\s+[\d.]+ \[#/sec\]",
    "bombardier": r"Bombarding \S+ (for|with) |Reqs/sec\s+[\d.]+\s+[\d.]+",
}
_BPFTRACE = re.compile(r"^\s{0,20}@\w*\[|Attach(ing|ed) \d+ probes?", re.MULTILINE)
_PERF_REPORT = re.compile(r"# (Overhead|Children) .{0,80}(Command|Symbol)")


def other_tools(text: str) -> list[str]:
    """The load generators, other than wrk, whose output the text holds."""
    return [tool for tool, mark in _LOAD_TOOLS.items() if re.search(mark, text)]


def why_nothing(text: str) -> str:
    if not text.strip():
        return "it is empty."
    if tools := other_tools(text):
        return (
            f"it is the output of {tools[0]}, not of wrk. Only reports of wrk, wrk2 and twrk are "
            "read, so measure again with `wrk --latency`."
        )
    if _BPFTRACE.search(text):
        return (
            "it is the output of bpftrace. Fold it first, for example with FlameGraph's "
            "stackcollapse-bpftrace.pl, and import that."
        )
    if _PERF_REPORT.search(text):
        return "it is the output of `perf report`. Import that of `perf script` instead."
    if "unable to connect" in text:
        return (
            "wrk was unable to connect, so it measured nothing. Start the server and run it again."
        )
    if "Requests/sec" in text:
        return "it has no line like `2 threads and 10 connections`. Paste wrk's whole report."
    return (
        "it holds no report of wrk, wrk2 or twrk, no folded stacks (lines like `main;parse 12`), "
        "and no `perf script` output with call graphs (record with `perf record -g`, and keep "
        "the fields comm and pid)."
    )
