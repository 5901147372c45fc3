import pytest

from rpslab.measure.targets.cpus import cpu_mask, cpu_quota, split_cpus


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


@pytest.mark.parametrize(
    ("siblings", "atoms", "allowed", "expected"),
    [
        (["0", "1"], "", range(2), ((0,), (1,))),
        (["0,2", "1,3", "0,2", "1,3"], "", range(4), ((0,), (1,))),
        (["0-1", "0-1"], "", range(2), ((0,), (0,))),
        (["0-1", "0-1", "2-3", "2-3", "4", "5", "6"], "4-6", range(7), ((0,), (2,))),
        ([str(n) for n in range(16)], "", range(3, 9), ((3, 4, 5), (6, 7, 8))),
    ],
)
def test_server_and_client_get_separate_cores_of_one_type(
    tmp_path, siblings, atoms, allowed, expected
):
    _write(tmp_path / "cpu_atom/cpus", atoms)
    for cpu, core in enumerate(siblings):
        _write(tmp_path / f"system/cpu/cpu{cpu}/topology/thread_siblings_list", core)
    assert split_cpus(allowed, tmp_path) == expected


def test_a_quota_on_any_ancestor_counts(tmp_path):
    _write(tmp_path / "self", "0::/a/b")
    _write(tmp_path / "a/b/cpu.max", "max 100000")
    assert cpu_quota(tmp_path / "self", tmp_path) is None
    _write(tmp_path / "a/cpu.max", "150000 100000")
    assert cpu_quota(tmp_path / "self", tmp_path) == 1.5


def test_masks_are_32_bit_words():
    assert (cpu_mask([0, 1]), cpu_mask([32])) == ("3", "1,00000000")
