import io

import numpy as np

from benchmarks.exploration import run
from distsafe.explore.algorithms import SAFE_UCBVI, UCBVI
from distsafe.reports.exploration import figures


def test_each_environment_gets_two_plots_with_seeds_averaged():
    shielded = [run(SAFE_UCBVI, "inventory", seed, episodes=50) for seed in (0, 1)]
    plain = run(UCBVI, "inventory", 0, episodes=50)
    plots = figures([*shielded, plain, run(UCBVI, "FrozenLake-v1", 0, episodes=5)])
    assert [caption.split(":")[0] for caption, _ in plots] == 2 * ["inventory"] + 2 * [
        "FrozenLake-v1"
    ]
    lines = {line.get_label(): line.get_ydata() for line in plots[0][1].axes[0].lines}
    assert list(lines) == ["safe-ucbvi, eta 0.75, guaranteed", "ucbvi, eta 0.75"]
    mean = np.mean([result["curves"]["regret"] for result in shielded], axis=0)
    np.testing.assert_allclose(lines["safe-ucbvi, eta 0.75, guaranteed"][1:], mean)
    plots[1][1].savefig(page := io.StringIO(), format="svg")
    assert "Violations so far" in page.getvalue()


def test_a_run_without_a_true_model_plots_its_reward():
    result = run(UCBVI, "Blackjack-v1", 0, episodes=5, horizon=5, reward_range=(-1, 1))
    ((caption, figure),) = figures([result])
    assert "true model is unknown" in caption
    assert figure.axes[0].lines[0].get_ydata()[-1] == result["curves"]["return"][-1]
