import pytest

from benchmarks import comparison
from benchmarks.comparison_plan import BENCHMARK, METHODS, Row
from distsafe import plugins, storage


def finish(root, method, seed, score, **more):
    def figures(value):
        return dict.fromkeys(("mean", "cvar_5", "cvar_10"), value)

    result = {
        "seed": seed,
        "guaranteed": method == "gradient",
        "behaviour": figures(50),
        "policy": figures(score),
        "episodes_logged": 400,
        "deployments": 2,
        "worse_than_predecessor": 1,
        "worse_than_first": 0,
    }
    folder = Row(BENCHMARK, 400, method)._folder(root, seed)
    storage.write_json(folder / "result.json", "run", 1, result | more)
    storage.write_json(folder / "cpu.json", "timing", 1, {"seconds": 2})


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_valid_settings(method):
    algorithm, settings = METHODS[method]
    assert plugins.load(plugins.ALGORITHMS, algorithm).settings.parse({**settings, "episodes": 400})


def test_the_table_gives_medians_and_counts_and_says_who_is_ahead(tmp_path):
    for seed, score in enumerate((51, 55, 90)):
        finish(tmp_path, "gradient", seed, score)
    finish(tmp_path, "ppo", 0, 60)
    claims = [{"value": 5, "bound": 6, "recomputed_bound": 4}] * 2
    finish(tmp_path, "hicola-printed", 0, 50, cycles=claims)
    page = tmp_path / "page.md"
    page.write_text(f"Before\n{comparison.START}old\n{comparison.END}After\n")

    table = comparison.write_table(tmp_path, page)
    assert "| predecessor | 3 | +10.0% | +10.0% | +10.0% | 400 | 2 | 3 of 6 | 0 of 6 |" in table
    assert "Ahead of `gradient` in CVaR 5%: ppo." in table
    assert "bound in 2" in table and "policy in 0" in table
    assert page.read_text() == f"Before\n{comparison.START}{table}{comparison.END}After\n"
    assert len(storage.read_json(tmp_path / "table.json", "comparison", 1)["rows"]) == 3
