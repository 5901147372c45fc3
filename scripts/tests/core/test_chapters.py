"""Every notebook has a chapter's shape, and the catalog refuses those that have not."""

import json
import os

import pytest

from lab_support import ROOT, lab, refusal, small_lab
from rpslab import LabError
from rpslab.chapters.catalog import read_catalog
from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.chapters.shape import faults

CATALOG = read_catalog(ROOT)


@pytest.mark.parametrize("entry", CATALOG, ids=lambda entry: entry.path.stem)
def test_shape(entry):
    found = faults(entry)
    assert not found, f"{entry.path.name}:\n- " + "\n- ".join(found)


def _edited(tmp_path, old, new, name="17-mine"):
    (tmp_path / "notebooks").mkdir(exist_ok=True)
    cells = [(kind, text.replace(old, new)) for kind, text in new_chapter("mine")]
    write_notebook(tmp_path / f"notebooks/{name}.ipynb", cells)
    return tmp_path


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("lab.by_hand(ROUND)", "", "lab.by_hand(ROUND)"),
        ("## The mechanism", "## Other", "## The mechanism"),
        ('profile = "quick"', 'profile = "smoke"', "profile"),
        ('Chapter("mine"', 'Chapter("netfilter"', 'Chapter("mine", globals())'),
        ("lab.build()", "if not replay:\n    lab.build()", "replay"),
    ],
)
def test_the_shape_check_tells_the_author_what_is_missing(tmp_path, old, new, said):
    (entry,) = read_catalog(_edited(tmp_path, old, new))
    assert any(said in fault for fault in faults(entry))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"value": "0"', '"value": str(0)', "plain values"),
        ('"kind": "sysctl"', '"kind": "sysclt"', "no knob of kind 'sysclt'"),
        ('"ladder"', '"ladders"', "ladders"),
        ("tcp_autocorking", "x; reboot", "sysctl knob takes"),
        ('"name": "mine"', '"name": "other"', "like its file"),
        ('"ladder": True', '"needs": ["nothing"]', "needs nothing"),
    ],
)
def test_a_bad_round_is_refused_without_running_it(tmp_path, old, new, said):
    with pytest.raises(LabError, match=said):
        read_catalog(_edited(tmp_path, old, new))


def test_a_notebook_saved_on_windows_reads_the_same(tmp_path):
    (clean,) = read_catalog(_edited(tmp_path, "", ""))
    text = json.dumps(json.loads(clean.path.read_text()), indent=2).replace("\n", "\r\n")
    clean.path.write_bytes(text.encode("utf-8-sig"))
    assert read_catalog(tmp_path) == [clean]


def test_a_chapter_passes_the_check_once_its_prose_is_written_and_its_cells_run(tmp_path):
    folder = small_lab(tmp_path)
    lab("new", "fast-open", cwd=folder)
    (entry,) = read_catalog(folder)
    assert faults(entry) == ["Replace the template's prose, wherever it says TODO:"]
    written = entry.path.read_text().replace("TODO:", "Here we")
    entry.path.write_text(written.replace("cost.share.b", "cost.shar.b"))
    done = lab("check", cwd=folder, check=False)
    assert done.returncode == 1
    assert "fails to replay: AttributeError in cell 15 of 40-fast-open.ipynb" in done.stdout
    entry.path.write_text(written)
    assert "ready" in lab("check", "fast-open", cwd=folder, env=os.environ | {"PATH": ""}).stdout


def test_new_never_reuses_a_number_or_overwrites(tmp_path):
    folder = small_lab(tmp_path, "04-netfilter")
    for name in ("fast-open", "b", "c", "d"):
        lab("new", name, cwd=folder)
    assert [entry.number for entry in read_catalog(folder)] == [4, 40, 41, 42, 43]
    assert "already" in refusal("new", "fast-open", cwd=folder)
    assert "cannot name a chapter" in refusal("new", "../Up", cwd=folder)
