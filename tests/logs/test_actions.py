import numpy as np
import pyarrow as pa
import pytest

from distsafe import limits
from distsafe.logs.log import ActionSpace
from tests.logs.helpers import read, read_ab, refusal, table

PROBS = [[0.25, 0.75], [0.25, 0.75], [0.5, 0.5]]
WORDS = ["stay", "go", "go"]


def taken(log):
    return [log.space.labels[action] for action in log.actions]


@pytest.mark.parametrize(
    ("action", "labels", "expected"),
    [
        ([10, 9, 10], (9, 10), [10, 9, 10]),
        ([10.0, 9.0, 10.0], (9, 10), [10, 9, 10]),
        (["10", "9", "10"], (9, 10), [10, 9, 10]),
        ([True, False, True], (0, 1), [1, 0, 1]),
        (WORDS, ("go", "stay"), WORDS),
        ([[1, 0, 2], [0, 0, 1], [1, 0, 2]], ("0,0,1", "1,0,2"), ["1,0,2", "0,0,1", "1,0,2"]),
    ],
)
def test_labels_are_the_sorted_values_seen(action, labels, expected):
    log = read_ab(table(action=action))
    assert log.space == ActionSpace(labels)
    assert taken(log) == expected


def test_integer_action_columns_are_one_joint_action():
    assert taken(read_ab(table(action=None, action_1=[5] * 3, action_0=[1, 0, 1])))[0] == "1,5"


def test_a_count_or_a_distribution_makes_integers_positions():
    assert read(table(), actions=4).space == ActionSpace.of_count(4)
    log = read(table(prob=None, probs=[[0.25, 0.25, 0.5]] * 3))
    assert log.space == ActionSpace.of_count(3)


def test_continuous_actions_may_have_densities_above_one():
    vectors = [[0.5, 1.0], [0.25, 2.0], [-0.5, 3.0]]
    first, second = np.transpose(vectors)
    for rows in (table(action=vectors), table(action=None, action_0=first, action_1=second)):
        log = read_ab(rows.drop_columns("prob").append_column("prob", [[2.5, 40.0, 0.5]]))
        assert log.space == ActionSpace(dimensions=2)
        assert log.actions.tolist() == vectors
        assert np.exp(log.logp) == pytest.approx([2.5, 40, 0.5])


def test_a_few_prices_are_not_taken_for_a_continuous_action():
    prices = pa.table({"action": [9.99, 14.99] * 10, "reward": [0] * 20, "prob": [0.5] * 20})
    assert "--actions" in refusal(prices)
    assert read(prices, actions=2).space.labels == ("14.99", "9.99")
    whole = prices.set_column(0, "action_0", [[1.0, 2.0] * 10])
    assert "--actions" in refusal(whole)
    assert read(whole, actions=3).space == ActionSpace.of_count(3)


def test_text_actions_are_matched_to_numbered_columns_through_prob():
    log = read_ab(table(action=WORDS, probs=PROBS, target_probs=[[1, 0]] * 3))
    assert log.space.labels == ("stay", "go")
    assert np.exp(log.target_logp).tolist() == [1, 0, 0]


def test_columns_may_be_named_after_their_actions():
    rows = table(action=WORDS, prob=None, PROB_STAY=[0.2] * 3, prob_go=[0.7] * 3, prob_x=[0.1] * 3)
    log = read_ab(rows)
    assert log.space.labels == ("go", "stay", "x")
    assert np.exp(log.logp) == pytest.approx([0.2, 0.7, 0.7])


def test_columns_numbered_from_one_name_their_actions():
    log = read_ab(table(action=[1, 2, 2], prob=None, prob_1=[0.2] * 3, prob_2=[0.8] * 3))
    assert np.exp(log.logp) == pytest.approx([0.2, 0.8, 0.8])


def test_a_column_that_only_looks_like_a_distribution_is_ignored():
    assert read(table(prob_click=[0.1, 0.2, 0.3])).probs is None


@pytest.mark.parametrize("as_log", [False, True])
def test_a_policy_s_actions_come_first(as_log):
    rows = table(action=WORDS, probs=PROBS, mask=[[1, 1]] * 3)
    log = read_ab(read(rows) if as_log else rows, space=ActionSpace(("wait", "go")))
    assert log.space.labels == ("wait", "go", "stay")
    assert taken(log) == WORDS
    assert log.probs[0].tolist() == [0, 0.75, 0.25]
    assert log.mask[0].tolist() == [False, True, True]


def test_masks_as_a_list_or_as_columns():
    expected = [[True, False], [True, True], [False, True]]
    assert read_ab(table(mask=expected)).mask.tolist() == expected
    assert read_ab(table(mask_0=[1, 1, 0], mask_1=[0, 1, 1])).mask.tolist() == expected


@pytest.mark.parametrize(
    ("changes", "options", "named"),
    [
        ({"action": [0, None, 1]}, {}, "'action' has no value in row 2"),
        ({"action": [0, 1, 2]}, {"actions": 2}, "'action' has 2 in row 3"),
        ({"action": [0, 1, 2], "probs": PROBS}, {}, "'action' has 2 in row 3"),
        ({"action": ["go", "Go", "stay"]}, {}, "both 'Go' and 'go'"),
        ({"probs": PROBS}, {"actions": 3}, "--actions is 3, but the log lists 2"),
        ({}, {"actions": limits.ACTIONS + 1}, "the limit is 4,096"),
        ({"action": WORDS, "prob": None, "probs": PROBS}, {}, "as in 'prob_go'"),
        ({"action": WORDS, "target_probs": PROBS}, {}, "does not show which"),
        ({"action": WORDS, "probs": [[0.1, 0.9]] * 3}, {}, "No one column"),
        ({"mask": [[1, 1], [1, 0], [1, 1]]}, {}, "row 2 (episode 'a'). The mask forbids that"),
        ({"mask": [[1, 0], [1, 1], [1, 1]], "probs": PROBS}, {}, "a positive probability"),
        ({"mask": [[1, 0], [1, 1], [1, 1]], "target_probs": PROBS}, {}, "'target_probs' has"),
        ({"mask": [[1, 0.5]] * 3}, {}, "A mask is 1 or true"),
        ({"mask": [[1, 1, 1]] * 3, "probs": PROBS}, {}, "disagree on the actions"),
        ({"action": [[0.5]] * 3, "probs": PROBS}, {}, "The actions are continuous"),
        ({"action": [[0.5]] * 3}, {"space": ActionSpace((0, 1))}, "policy's are discrete"),
        ({}, {"space": ActionSpace(dimensions=1)}, "log's actions are discrete"),
        ({}, {"space": ActionSpace(("go", "stay"))}, "are not the log's"),
    ],
)
def test_refusals_name_the_cause(changes, options, named):
    assert named in refusal(table(**changes), **options)


def test_too_many_actions_are_refused():
    count = limits.ACTIONS + 1
    rows = pa.table({"action": range(count), "reward": [0] * count, "prob": [0.5] * count})
    assert "4,097 actions" in refusal(rows)


@pytest.mark.parametrize("labels", [(-1, 0, 1), ("0", "5", "free"), ("0", "1", "2+")])
def test_a_zero_among_the_actions_hides_no_other_column(labels):
    shares = dict(zip(labels, (0.2, 0.3, 0.5), strict=True))
    columns = {f"prob_{label}": [share] * 3 for label, share in shares.items()}
    columns |= {f"mask_{label}": [True] * 3 for label in labels}
    log = read(table(action=list(labels), prob=None, **columns))
    assert log.space.labels == labels
    assert log.probs[0].tolist() == [0.2, 0.3, 0.5] and log.mask.all()


@pytest.mark.parametrize("values", [[0.0] * 3, [0.1] * 3, ["model"] * 3])
def test_a_stray_probability_column_is_no_action(values):
    rows = table(prob=None, prob_0=[0.5] * 3, prob_1=[0.5] * 3, prob_override=values)
    assert "'prob_override' is named as if for an action" in refusal(rows)
