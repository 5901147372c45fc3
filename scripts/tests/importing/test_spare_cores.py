import json
import os
import subprocess

import pytest
from click.testing import CliRunner

import rpslab
from lab_support import ROOT
from rpslab.cli.importing import import_
from rpslab.errors import LabError
from rpslab.store.importing.spare_cores import read_checkout, stored
from rpslab.views.generations import compared
from spare_cores_checkout import HEADER, made_up_checkout, write_benchmark


@pytest.fixture
def checkout(tmp_path):
    return made_up_checkout(tmp_path / "checkout")


def imported(checkout, *options):
    words = [str(checkout), "--json", "--data", str(checkout.parent / "data"), *options]
    return json.loads(CliRunner().invoke(import_, words, catch_exceptions=False).stdout)[0]


def page(checkout):
    (checkout.parent / "data").mkdir(exist_ok=True)
    return str(compared(rpslab.load(checkout.parent / "data")))


def git(folder, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_the_page_compares_the_newest_pair_by_medians_and_names_a_type_with_no_price(checkout):
    assert imported(checkout)["instances"] == ["c5.xlarge", "c7i.xlarge", "c8g.xlarge"]
    said = page(checkout)
    # 1.5 times the rate, at $0.15952 against $0.1785.
    assert "(Graviton4) served 50% more requests a second, and 68% more per dollar" in said
    assert "imported: Spare Cores, CC BY-SA 4.0" in said
    assert "No price is known for c5.xlarge" in said


def test_without_an_import_the_page_says_how_to_get_one(checkout):
    imported(checkout, "--dry-run")
    assert page(checkout).count("\n") == 0
    assert "two commands" in page(checkout)


def test_git_ignores_what_was_imported(checkout):
    imported(checkout)
    git(checkout.parent / "data", "init")
    assert git(checkout.parent / "data", "status", "--porcelain") == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_figures(checkout, encoding):
    clean = read_checkout(checkout)
    for path in checkout.glob("data/aws/*/static_web/*"):
        path.write_bytes((path.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    assert read_checkout(checkout) == clean


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("meta.json", '{"start": "2025-01-01T00:00", "exit_code": 137}', "status 137"),
        ("meta.json", "{", "meta.json"),
        ("stdout", f'{HEADER}\n"1k",4,4', "row 2 lacks"),
        ("stdout", f'{HEADER}\n"<b>",4,4,9,0.1,0,1', "row 2 lacks"),
        ("stdout", f'{HEADER}\n"1k",4,4,9000,0.1,12,1', "1 of 1 trials failed"),
    ],
)
def test_a_broken_benchmark_is_named_and_left_out(checkout, name, content, said):
    (write_benchmark(checkout, "c7g.xlarge", 1000) / name).write_text(content)
    row = imported(checkout)
    assert "c7g.xlarge" not in row["instances"]
    [warning] = row["warnings"]
    assert "c7g.xlarge" in warning
    assert said in warning


def test_another_folder_is_refused_and_the_earlier_import_stays(checkout):
    imported(checkout)
    with pytest.raises(LabError, match="top of a checkout"):
        read_checkout(checkout / "data")
    with pytest.raises(LabError, match="give it no labels"):
        imported(checkout, "--machine", "mine")
    assert len(stored(checkout.parent / "data")) == 3


def test_a_damaged_import_costs_only_its_own_section(checkout):
    imported(checkout)
    (checkout.parent / "data/imported/spare-cores/results.json").write_text("{")
    assert "Import the checkout again" in page(checkout)


def test_the_script_checks_out_only_the_pinned_commits_web_benchmark(checkout, tmp_path):
    (checkout / "data/aws/c7i.xlarge/other").write_text("not needed")
    git(checkout, "init")
    git(checkout, "config", "uploadpack.allowFilter", "true")
    git(checkout, "add", ".")
    git(checkout, "commit", "-m", "pinned")
    pinned, then = git(checkout, "rev-parse", "HEAD").strip(), read_checkout(checkout)
    write_benchmark(checkout, "c7i.xlarge", 5)
    git(checkout, "commit", "-am", "later")
    source = {"SPARE_CORES_REPOSITORY": checkout.as_uri(), "SPARE_CORES_COMMIT": pinned}
    command = [ROOT / "scripts/get-spare-cores", tmp_path / "copy"]
    subprocess.run(command, env=os.environ | source, check=True)
    assert read_checkout(tmp_path / "copy") == then
    assert not (tmp_path / "copy/data/aws/c7i.xlarge/other").exists()
    again = subprocess.run(command, env=os.environ | source, capture_output=True, text=True)
    assert "is not empty" in again.stderr
