from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import icselect as ics
from icselect import limits
from icselect.search.space import Space

TERMS = [frozenset(term) for size in (1, 2, 3) for term in combinations("abcd", size)]


def margins(terms):
    return [tuple(place for place, other in enumerate(terms) if other < term) for term in terms]


@given(st.sets(st.sampled_from(range(len(TERMS))), min_size=1, max_size=9), st.data())
def test_the_subsets_are_those_that_brute_force_allows(chosen, data):
    terms = [TERMS[place] for place in sorted(chosen)]
    places = range(len(terms))
    keep = tuple(data.draw(st.sets(st.sampled_from(places), max_size=2)))
    closed = [
        subset
        for size in range(len(terms) + 1)
        for subset in combinations(places, size)
        if set(keep) <= set(subset)
        and all(other in subset for term in subset for other in places if terms[other] < terms[term])
    ]
    most = data.draw(st.integers(len(closed[0]), len(terms) + 1))
    allowed = [subset for subset in closed if len(subset) <= most]

    space = Space(margins(terms), keep, most)
    assert space.every() == allowed
    for subset in allowed[:20]:
        assert set(space.neighbours(subset)) == {s for s in allowed if len(set(s) ^ set(subset)) == 1}
    families = limits.MODELS.most // len(allowed)
    space.check_size(families)
    with pytest.raises(ics.InputError, match=f"{(families + 1) * len(allowed):,}"):
        space.check_size(families + 1)


@pytest.mark.parametrize("most", [None, 5, 12])
def test_a_vast_space_with_interactions_is_refused_without_being_listed(most):
    terms = [frozenset(term) for size in (1, 2) for term in combinations(range(40), size)]
    with pytest.raises(ics.InputError, match="stepwise"):
        Space(margins(terms), (), most).check_size(1)


def test_the_refusal_comes_before_the_rows_are_checked():
    data = {"y": [-1.5, 2], **{f"x{j}": [0, 1] for j in range(30)}}
    with pytest.raises(ics.InputError, match=r"1,073,741,824, and the limit is 500,000.*stepwise"):
        ics.counts("y ~ .", data, search="all")
