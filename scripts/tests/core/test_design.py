from hypothesis import given, settings
from hypothesis import strategies as st

from rpslab.model.setting import Setting
from rpslab.tune.candidate import Candidate
from rpslab.tune.design import design


@settings(max_examples=40)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=12))
def test_a_screen_tells_every_candidate_apart_and_gives_no_arm_two_values_of_an_option(counts):
    candidates = [
        Candidate("--try", f"o{n}", str(v), [Setting(kind="option", name=f"o{n}", value=str(v))])
        for n, count in enumerate(counts)
        for v in range(count)
    ]
    rows = design(candidates)
    assert len(rows) > len(candidates) + 1
    columns = {tuple((each in b) - (each in a) for a, b in rows) for each in candidates}
    assert len(columns) == len(candidates)
    assert all(len({each.key for each in half}) == len(half) for row in rows for half in row)
