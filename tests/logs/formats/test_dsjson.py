import json

import numpy as np
import pytest

from tests.logs.helpers import in_order, observed, read, read_ab, refusal


def event(id_, **changes):
    context = {"user": {"age": 30}, "_multi": [{}, {}]}
    return {"_label_cost": -1, "EventId": id_, "a": [2, 1], "c": context, "p": [0.8, 0.2]} | changes


def save(folder, *events):
    for number, line in enumerate(events):
        (folder / f"{number}.json").write_text(json.dumps(line))
    return folder


def test_coffee_shop(shared_data):
    path = shared_data / "vowpal-wabbit" / "dsjson_cb.json"
    events = [json.loads(line) for line in path.read_text().splitlines()]
    log = in_order(read(path), [event["EventId"] for event in events])
    assert log.episodes == 23
    assert log.actions.tolist() == [event["_labelIndex"] for event in events]
    assert log.rewards.tolist() == [event["o"][0]["v"] for event in events]
    np.testing.assert_allclose(np.exp(log.logp), [e["_label_probability"] for e in events], 1e-6)
    np.testing.assert_allclose(log.probs, [np.array(e["p"])[np.argsort(e["a"])] for e in events])
    weather = [event["c"]["FromUrl"][0]["weather"] for event in events]
    assert observed(log.observations)["obs_FromUrl_weather"] == weather
    assert log.start_times[0] == pytest.approx(1612456289.246, abs=1e-6)
    assert log.rounding == 0


def test_dropping_at_one_rate_leaves_the_propensity_alone(shared_data):
    log = read(shared_data / "vowpal-wabbit" / "cb_simple_pdrop.json")
    assert (log.actions.tolist(), log.rewards.tolist()) == ([1], [1])
    assert np.exp(log.logp).tolist() == [0.5]


def test_events_may_differ_in_actions_and_features(tmp_path):
    wider = event("b", a=[3, 1, 2], p=[0.5, 0.3, 0.2], c={"town": "Ely", "_multi": [{}] * 3})
    log = read_ab(save(tmp_path, event("a"), wider))
    np.testing.assert_allclose(log.probs, [[0.2, 0.8, 0], [0.3, 0.2, 0.5]])
    assert log.mask.tolist() == [[True, True, False], [True, True, True]]
    assert observed(log.observations) == {"obs_user_age": [30, 0], "obs_town": ["", "Ely"]}


def test_a_shortened_ranking_is_not_a_whole_distribution(tmp_path):
    log = read(save(tmp_path, event("a", a=[1], p=[0.2])))
    assert (log.probs, log.space.labels, np.exp(log.logp).tolist()) == (None, (0, 1), [0.2])


@pytest.mark.parametrize(
    ("second", "named"),
    [
        (event("b", pdrop=0.5), "not a fair sample"),
        (event("a"), "repeated"),
        (event("b", _skipLearn=True), "_skipLearn"),
        (event("b", _outcomes=[]), "slots"),
        (event("b", _label_probability=0.2), "disagrees"),
        (event("b", p=[0.8]), "one for each entry of 'p'"),
        ({name: v for name, v in event("b").items() if name != "_label_cost"}, "no '_label_cost'"),
    ],
)
def test_refusals_name_the_cause(tmp_path, second, named):
    assert named in refusal(save(tmp_path, event("a"), second))
