import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tgir.search.selection import best_allowed


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    count=st.sampled_from([1, 50, 3000, 40_000]),
    k=st.sampled_from([1, 16, 700]),
    levels=st.sampled_from([1, 40, 10**6]),
    share=st.sampled_from([None, 0, 0.01, 0.6]),
    misleads=st.booleans(),
)
def test_the_best_are_those_of_a_stable_sort(count, k, levels, share, misleads):
    rng = np.random.default_rng(0)
    scores = rng.integers(levels, size=count)
    if misleads:  # The sample then has all the high scores, so its threshold leaves too few.
        scores[:: max(3 * k // 32, 32)] += levels
    allowed = None if share is None else rng.random(count) < share
    ranked = np.argsort(-scores, kind="stable")
    expected = ranked if allowed is None else ranked[allowed[ranked]]
    assert_array_equal(best_allowed(scores, k, allowed), expected[:k])
