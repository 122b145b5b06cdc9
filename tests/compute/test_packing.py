from hypothesis import given
from hypothesis import strategies as st

from golf.compute.packing import SharedPrompt, assign_to_ranks, padded_batches

group_shapes = st.lists(
    st.tuples(st.integers(0, 60), st.lists(st.integers(1, 60), min_size=1, max_size=8)), max_size=12
)


@given(group_shapes, st.integers(1, 5), st.integers(20, 400))
def test_every_row_is_assigned_once_into_packs_that_fit(shapes, ranks, budget):
    costs = {(group, row): cost for group, (_, rows) in enumerate(shapes) for row, cost in enumerate(rows)}
    groups = [
        SharedPrompt(prompt, [(key, cost) for key, cost in costs.items() if key[0] == group])
        for group, (prompt, _) in enumerate(shapes)
    ]
    assigned = assign_to_ranks(groups, ranks, budget)
    packs = [pack for packs in assigned for pack in packs]
    assert len(assigned) == ranks
    assert len({len(packs) for packs in assigned}) == 1
    assert sorted(row for pack in packs for row in pack) == sorted(costs)
    for pack in packs:
        prompts = sum(shapes[group][0] for group in {group for group, _ in pack})
        assert prompts + sum(costs[row] for row in pack) <= budget or len(pack) == 1


def test_packs_are_made_smaller_only_where_that_splits_no_group():
    groups = [
        SharedPrompt(20, [(2 * number, cost), (2 * number + 1, cost)]) for number, cost in enumerate([90, 20, 20])
    ]
    assert assign_to_ranks(groups, 1, 1000) == [[[0, 1, 2, 3, 4, 5]]]
    assert sorted(assign_to_ranks(groups, 1, 1000, enough=80)[0]) == [[0, 1], [2, 3], [4, 5]]


def test_a_lone_group_is_split_so_that_no_rank_idles():
    assert all(pack for (pack,) in assign_to_ranks([SharedPrompt(2, [(row, 10) for row in range(8)])], 2, 1000))


@given(st.lists(st.integers(1, 300), min_size=1, max_size=40), st.integers(20, 900), st.integers(1, 12))
def test_padded_batches_fit_with_their_padding_and_can_be_as_many_as_another_rank_s(lengths, budget, at_least):
    batches = padded_batches(lengths, budget, at_least)
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert len(batches) == max(len(padded_batches(lengths, budget)), min(at_least, len(lengths)))
    for batch in batches:
        assert len(batch) * max(lengths[row] for row in batch) <= budget or len(batch) == 1
