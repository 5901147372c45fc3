import rpslab
from workflow_steps import run_steps


def test_the_workflows_steps_store_a_run_on_one_core_each(tmp_path):
    run_steps(tmp_path, chapters="gro", servers="false", profile="smoke")
    lab = rpslab.load(tmp_path / "data")
    assert set(lab.comparisons.chapter) == {"gro"}
    assert [*lab.hosts.used_cpus] == [1, 1]
