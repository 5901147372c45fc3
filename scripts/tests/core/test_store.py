import csv
import io
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from lab_support import ROOT, lab, refusal, results
from made_up_runs import MadeUpRun
from rpslab.cli import lab as commands
from rpslab.measure.trials.perf import fold
from rpslab.store.records import FORMAT
from rpslab.store.scrub import Scrubber
from rpslab.store.stacks.svg import flame_svg

FROZEN = Path(__file__).with_name("frozen")
RELEASED_RATIOS = {
    "merging-on-tcp-small": 157.3579,
    "unix-against-tcp-small": 2.9089,
    "ring-against-merged-tcp-small": 0.5634,
    "hash-against-crc-small": 2.6819,
    "merging-on-tcp-large": 3.4857,
    "unix-against-tcp-large": 2.2433,
    "ring-against-merged-tcp-large": 2.1971,
    "hash-against-crc-large": 12.5734,
    "p99-pool-against-inline": 1.5006,
    "p99-four-loops-against-one": 1.7584,
    "p99-pool-against-calm": 0.317,
    "4-workers-against-1": 1.2021,
}


@pytest.fixture
def run(tmp_path):
    return MadeUpRun(tmp_path, label="=1+1").compare("gro", ratio=1.2).run


def test_there_is_a_frozen_run_for_each_format():
    assert {path.name for path in FROZEN.glob("*/")} == {f"format-{n + 1}" for n in range(FORMAT)}


def test_a_run_in_format_1_opens_whole():
    assert "checksums match" in lab("verify", "--data", FROZEN / "format-1").stdout
    row = results(FROZEN / "format-1")["netfilter"]
    # The expected figures come from wrk's own `Requests/sec` lines, not from our reader.
    (folder,) = (FROZEN / "format-1").glob("runs/*/netfilter/netfilter")

    def printed(name):
        return float((folder / name).read_text().split("Requests/sec:")[1].split()[0])

    ratios = [printed(f"setup-0{n}/b1.wrk.txt") / printed(f"setup-0{n}/a1.wrk.txt") for n in (1, 2)]
    assert row["ratio"] == pytest.approx((ratios[0] * ratios[1]) ** 0.5, abs=1e-3)
    assert row["b_rate"] == pytest.approx(printed("solo-b/b1.wrk.txt"), abs=0.1)


def test_sweeps_in_format_1_give_what_the_release_gave():
    rows = results(FROZEN / "format-1")
    assert {name: rows[name]["ratio"] for name in RELEASED_RATIOS} == RELEASED_RATIOS


def test_a_run_in_format_2_opens_whole():
    assert "checksums match" in lab("verify", "--data", FROZEN / "format-2").stdout
    (folder,) = (FROZEN / "format-2").glob("runs/*/compare/compare")
    alone = float((folder / "solo-b/b1.wrk.txt").read_text().split("Requests/sec:")[1].split()[0])
    assert results(FROZEN / "format-2")["compare"]["b_rate"] == pytest.approx(alone, abs=0.1)


def test_a_run_with_a_kind_of_knob_and_fields_from_the_future_opens(tmp_path):
    knob = {"kind": "hugepages", "value": "on", "node": 1}
    made = MadeUpRun(tmp_path, weather="fine").compare("new", ratio=1.2, b_knobs=[knob], phase=2)
    assert '"node"' in (made.run.folder / "new/new/plan.json").read_text()
    assert results(tmp_path)["new"]["verdict"] == "faster"


def test_results_fit_80_columns(tmp_path):
    made = MadeUpRun(tmp_path, label="long " * 30).compare("all-together", "without-" + "x" * 40)
    made.compare("locality", not_run="skipped", reason="it takes two CPUs; " * 9)
    shown = lab("results", "--data", tmp_path).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert " ".join(shown.split()).count("it takes two CPUs;") == 9


def test_a_relative_data_folder_counts_from_the_current_one(tmp_path):
    (tmp_path / "stacks.txt").write_text("api;main 3\n")
    lab("import", "stacks.txt", "--data", "mine", cwd=tmp_path)
    assert len(list(tmp_path.glob("mine/imported/*"))) == 1
    assert str(tmp_path / "data") in refusal("results", "--data", "data", cwd=tmp_path)


def test_every_command_takes_the_yes_that_set_up_advises():
    names = commands.list_commands(None)
    for words in [*([name] for name in names if name != "aws"), ["aws", "list"]]:
        assert CliRunner().invoke(commands, [*words, "--yes", "--help"]).exit_code == 0, words


def test_the_committed_runs_verify_and_stay_small():
    lab("verify", "--data", ROOT / "data")
    assert sum(p.stat().st_size for p in (ROOT / "data/runs").rglob("*") if p.is_file()) < 50e6


@pytest.mark.parametrize("name", ["gro/gro/setup-02/b.wrk.txt", "gro/gro/plan.json"])
def test_verify_names_an_altered_file(tmp_path, run, name):
    with (run.folder / name).open("a") as file:
        file.write("\n")
    done = lab("verify", "--data", tmp_path, check=False)
    assert done.returncode == 1
    assert name in done.stdout


def test_a_setup_that_a_crash_left_unfinished_does_not_count(tmp_path, run):
    shutil.copytree(run.folder / "gro/gro/setup-01", run.folder / "gro/gro/setup-09.partial")
    assert results(tmp_path)["gro"]["setups"] == 6


def test_a_newer_format_is_refused(tmp_path, run):
    (run.folder / "manifest.json").write_text('{"format": 99}')
    assert "Upgrade rpslab" in refusal("results", run.id, "--data", tmp_path)


def test_a_damaged_run_is_named_and_the_others_are_shown(tmp_path, run):
    MadeUpRun(tmp_path, 2).compare("qdisc")
    (run.folder / "gro/gro/setup-01/trials.json").write_text("{")
    done = lab("results", "--data", tmp_path)
    assert f"Left out {run.id}" in done.stderr
    assert "qdisc" in done.stdout


def test_a_label_stays_text_in_csv(tmp_path, run):
    (row,) = csv.DictReader(io.StringIO(lab("results", "--csv", "--data", tmp_path).stdout))
    assert (row["label"], row["verdict"]) == ("'=1+1", "faster")
    assert list(row) == list(results(tmp_path)["gro"])


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("http://10.1.2.3:8080/json", "http://<address>:8080/json"),
        ("at fd00:12::7 and 2600:1f18:a:b:c:d:e:f.", "at <address> and <address>."),
        ("/srv/test/bin/x /home/other/y", "<home>/bin/x <home>/y"),
        ("ssh test@bench --user test", "ssh <user>@bench --user <user>"),
        ("arn:aws:iam::123456789012:user", "arn:aws:iam::<account>:user"),
        ("db://me:pass@db token=s3cr3t-token", "db://<credentials>@db token=<header>"),
        ("Running 2s test @ 127.0.0.1", "Running 2s test @ 127.0.0.1"),
        (
            "5.15.167.4-microsoft std::vec 123456789012",
            "5.15.167.4-microsoft std::vec 123456789012",
        ),
    ],
)
def test_scrubbing(text, scrubbed):
    scrubber = Scrubber({"/srv/test": "<home>", "s3cr3t-token": "<header>"}, {"test"})
    assert scrubber.text(text) == scrubbed


PERF_SCRIPT = """\
my server    41   10.100000:
\tffffffff81000002 tcp_sendmsg.isra.0 ([kernel.kallsyms])
\t            1234 f(int; char) (/opt/my server)

diary-app    77   10.200000:
\t            1234 secret_function (/home/me/diary)

swapper     0   10.300000:
\tffffffff81000003 default_idle ([kernel.kallsyms])

swapper     0   10.400000:
\tffffffff81000004 net_rx_action ([kernel.kallsyms])
\tffffffff81000003 default_idle ([kernel.kallsyms])
"""


def test_folding_hides_other_programs_and_drops_idle_time():
    assert fold(PERF_SCRIPT, {41: "mine"}) == {
        "mine;f(int: char);tcp_sendmsg_[k]": 1,
        "[other]": 1,
        "swapper;default_idle_[k];net_rx_action_[k]": 1,
    }


def test_an_arm_of_a_duet_gets_the_samples_of_its_own_turns():
    assert fold(PERF_SCRIPT, {41: "mine"}, [(9.0, 10.05), (10.15, 10.35)]) == {"[other]": 1}


def test_the_stored_flame_graph_is_to_scale_and_keeps_names_as_text():
    svg = ElementTree.fromstring(flame_svg({"s;<script>&": 1, "s;send_[k]": 3}))
    boxes = {box[0].text: float(box[1].get("width")) for box in svg}
    assert boxes == {"s 100.0%": 1199.5, "<script>& 25.0%": 299.5, "send 75.0%": 899.5}


def test_a_kernel_frame_that_perf_cannot_name_is_still_the_kernels():
    sample = "mine 41 10.0:\n\tffffffff81a01234 [unknown] ([unknown])\n\t401020 main (/srv/mine)\n"
    assert fold(sample, {41: "mine"}) == {"mine;main;[unknown]_[k]": 1}
