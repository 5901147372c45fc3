import gzip
import io
import random
import re
import tracemalloc

import pytest

from rpslab.errors import LabError
from rpslab.store.importing import imported_profile, imports
from rpslab.store.importing.imported_profile import read_profile

CHAIN = "\t 4011a0 reply+0x1c (/opt/api)\n\t 401020 main+0x20 (/opt/api)\n\n"
HEADERS = [
    "api 7 812 10.500000:",
    "api 7 812/813 [003] 10.500000:     250000 cpu-clock:pppH:",
    "api 7   812     250000 cpu-clock:u:",
    "api 7 812 [003] 10.500000: sched:sched_switch: prev_comm=api prev_pid=812",
    "api 7 812 K 10.500000: cycles:",
    "api 7 812",
]


def read(text):
    return read_profile(io.StringIO(text))


def sample(event, period, function):
    return f"api 812 10.5: {period} {event}:\n\t 4011a0 {function} (/opt/api)\n\n"


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize(
    "pasted",
    [str, lambda text: text.replace("\n", "\n\n"), lambda text: text.replace("\t ", "")],
    ids=["clean", "double spaced", "unindented"],
)
def test_any_fields_in_a_header(header, pasted):
    text = "# ========\n# nrcpus online : 4\n#\n" + f"{header}\n{CHAIN}" * 3
    assert read(pasted(text)) == imported_profile.ImportedProfile({"api 7;main;reply": 3}, 3, ())


@pytest.mark.parametrize(
    ("line", "frame"),
    [
        ("5a10 tcp_push+0x1 (/usr/lib/debug/boot/vmlinux-6.1.0)", "tcp_push_[k]"),
        ("c1005a10 tcp_push ([kernel.kallsyms])", "tcp_push_[k]"),
        ("5a10 ena_io_poll (/lib/modules/6.1.0/ena.ko.xz)", "ena_io_poll_[k]"),
        ("5a10 nft_do_chain ([nf_tables])", "nft_do_chain_[k]"),
        ("7ffc10 clock_gettime ([vdso])", "clock_gettime"),
        ("5a10 run+0x8 (/opt/api (old)/api (deleted))", "run"),
        (
            "5a10 Task<void (int)>::call(int) (/opt/api)",
            "Task<void (int)>::call(int)",
        ),
        ("5a10 run (inlined)\n  src/run.c:41 (inlined)", "run"),
        ("5a10 run (/opt/api)\n  api[5a10]", "run"),
        ("5a10 run", "run"),
        ("5a10 " + "T" * 9000 + " (/opt/api)", "T" * 9000),
    ],
    ids=range(11),
)
def test_frames(line, frame):
    profile = read(f"api 812 10.5:\n\t {line}\n{CHAIN}")
    assert (profile.stacks, profile.warnings) == ({f"api;main;reply;{frame}": 1}, ())


def test_of_two_events_cpu_time_is_drawn_and_the_other_named():
    both_cores = sample("cpu_core/cycles/P", 9, "work") + sample("cpu_atom/cycles/P", 9, "work")
    profile = read(sample("cache-misses", 1, "copy") * 4 + both_cores)
    assert profile.stacks == {"api;work": 2}
    assert profile.warnings == ("4 samples of cache-misses left out: only cycles is drawn",)


def test_unequal_periods_set_the_widths_and_survive_storing(run_import, tmp_path):
    [row] = run_import(sample("cycles", 2, "start") * 3 + sample("cycles", 994, "serve") + "?\n")
    [found], damaged = imports.stored(tmp_path / "data")
    assert (row["samples"], found.content.samples, damaged) == (4, 4, {})
    assert found.content.stacks == {"api;start": 6, "api;serve": 994}
    assert list(found.content.warnings) == row["warnings"] != []


def test_decimal_counts_keep_their_shares():
    profile = read("api;read 0.25\napi;write 7.75\n")
    assert (profile.samples, profile.stacks["api;write"] / profile.stacks["api;read"]) == (8, 31)


def test_a_count_with_no_stack_is_kept():
    assert read("api;read 3\n 4\n#private;get 2\n").stacks == {
        "api;read": 3,
        "[no stack]": 4,
        "#private;get": 2,
    }


def test_two_columns_of_counts_are_refused():
    with pytest.raises(LabError, match="differential"):
        read("api;read 3 4\napi;write 0 9\n")
    assert read("api;worker 3 4\napi;write 9\n").samples == 13


def test_a_deep_stack_keeps_its_root_and_its_leaf():
    profile = read("api;" + "again;" * 999 + "leaf 5\n")
    [frames] = [stack.split(";") for stack in profile.stacks]
    assert (frames[0], frames[-1], len(frames)) == ("api", "leaf", imported_profile.DEEPEST)
    assert "1 stack over 256 frames" in profile.warnings[0]


@pytest.mark.parametrize("seed", range(100))
def test_every_sample_of_perf_script_is_drawn_or_in_a_warning(seed):
    draw = random.Random(seed)
    frames = ["ffffffff81000010 send ([kernel.kallsyms])", "10 f (/a (b)/c)", "20 g\n  g.c:7", "?"]
    headers = [*HEADERS, "db 9 1.0: 3 faults:", "db 9 1.0: 77 cycles:", "<lost header>"]
    count = draw.randrange(40)
    text = f"{HEADERS[0]}\n{CHAIN}"
    for _ in range(count):
        chain = ["30 leaf (/a)", *draw.choices(frames, k=draw.choice([0, 3, 300]))]
        text += draw.choice(headers) + "".join(f"\n\t{frame}" for frame in chain) + "\n\n"
    profile = read(text)
    warned = re.findall(r"^(\d+) samples? .*left out", "\n".join(profile.warnings), re.MULTILINE)
    assert profile.samples + sum(map(int, warned)) == count + 1


@pytest.mark.parametrize("seed", range(100))
def test_every_sample_of_folded_stacks_is_drawn(seed):
    draw = random.Random(seed)
    stacks = ["", "solo", "a b;c (d.py:1)", "a;line 12", "#x;y", "r;" * 300 + "leaf", "add;face"]
    counts = [draw.choice([draw.randrange(10**9), draw.randrange(400) / 4]) for _ in range(30)]
    text = "".join(draw.choice(stacks) + draw.choice(" \t") + f"{count}\n" for count in counts)
    profile = read(f"api;main 1\n{text}api;no count\n")
    assert profile.samples == round(1 + sum(counts))
    assert profile.warnings[0] == "1 line not understood and left out, from line 32"


def test_memory_does_not_grow_with_the_file(run_import):
    def peak(megabytes):
        packed = gzip.compress(f"api;{'f' * 9993} 1\n".encode() * 100 * megabytes, 1)
        tracemalloc.start()
        assert run_import(packed, "--dry-run")[0]["samples"] == 100 * megabytes
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30) < 1.5 * peak(5)


def test_too_many_different_stacks_are_refused(monkeypatch):
    monkeypatch.setattr(imported_profile, "_ROOM", 10_000)
    with pytest.raises(LabError, match="too many different stacks"):
        read("".join(f"api;f{n} 1\n" for n in range(100)))
