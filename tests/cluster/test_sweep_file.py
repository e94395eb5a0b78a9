import time

import pytest

from distsafe.api.sweep import sweep
from distsafe.cluster.jobs import Job
from distsafe.cluster.space import Space
from distsafe.cluster.sweep_file import SweepFile
from distsafe.cluster.sweep_table import scalars
from distsafe.errors import InputError
from distsafe.parallel import InProcess

TOY = "algorithm: toy\nenv: flat\n"
DRAWN = TOY + "samples: 3\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TOY + "gird: {x: [1]}", "'gird'. Did you mean 'grid'"),
        (TOY + "grid: {stesp: [1]}", "'stesp'. Did you mean 'steps'"),
        (TOY + "grid: {x: [1, 2, 11]}", "'x' cannot be 11: .* less than or equal to 10"),
        (TOY + "grid: {x: []}", "list for 'x' is empty"),
        (TOY + "grid:\n  x:", "list for 'x' is empty"),
        ("algorithm: ucbvi\nenv: inventory\ngrid: {horizon: [9, 100000000]}", "limit"),
        ("algorithm: ucbvi\nenv: inventory\ngrid: {log: [null, none.csv]}", "none.csv"),
        ("algorithm: ucbvi\nenv: inventory\nsettings: {log: '*.csv'}", "is a pattern"),
        ("algorithm: ucbvi\nenv: inventory\nmetric: regert", "Did you mean 'regret'"),
        ("algorithm: gradient\nenv: inventory\nearly_stopping: {metric: valeu}", "mean 'value'"),
        (TOY + "grid: {x: {low: 0, high: 1}}", "range belongs under 'space'"),
        (TOY + "grid: {x: [0,1, 0,2]}", "decimals with a point"),
        (TOY + "settings:\n  x: 0,5", "'x' cannot be '0,5'"),
        (TOY + "settings: {x: 1}\ngrid: {x: [2]}", "'x' is given twice"),
        (TOY + "grid: {x: [1]}\nGrid: {x: [2]}", "'grid' is repeated"),
        (TOY + "grid: [x]", "'grid' cannot be"),
        (TOY + "resources: {cpu: 2}", "'cpu'. Did you mean 'cpus'"),
        (TOY + "seeds: 0", "'seeds' cannot be 0"),
        (TOY + "seeds: [1, -1]", "'seeds' cannot be"),
        (TOY + "seeds: [1, 1]", "holds a value twice"),
        (TOY + "mode: maximum", "Did you mean 'max'"),
        (TOY + "samples: 5", "need a 'space'"),
        (TOY + "space: {x: [1, 2]}", "no 'samples'"),
        (TOY + "log: log.csv", "either 'env' or 'log'"),
        (TOY + "early_stopping: {metrc: value}", "Did you mean 'metric'"),
        (DRAWN + "space: {x: {low: 0, hihg: 1}}", "Did you mean 'high'"),
        (DRAWN + "space: {x: {low: 0, high: 1, log: true}}", "above 0"),
        (DRAWN + "space: {x: {low: 0, high: 10.001}}", "'x' cannot be 10.001"),
        (DRAWN + "space: {delta: [0.1, 0.2]}", "'delta' is a promise"),
        (DRAWN + "space: {x: [1, 2]}\nsampler: optuna", "needs a 'metric'"),
        (DRAWN + "space: {x: [1, 2]}\nsampler: optima", "Did you mean 'optuna'"),
        ("algorithm: tyo\nenv: flat", "Did you mean 'toy'"),
        ("algorithm: toy\nenv: [flat, flta]", "Did you mean 'flat'"),
        ("algorithm: {toy: {y: 1}}\nenv: flat", "Unknown setting 'y'"),
        ("env: flat", "'algorithm' is missing"),
        ("algorithm: gradient\nlog: log.csv\ngrid: {delta: [0.1, 0.2]}", "'delta' is a promise"),
        ("algorithm: gradient\nlog: log.csv\nmetric: certified", "takes no 'metric'"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(tmp_path, text, message):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        sweep(tmp_path / "sweep.yaml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_huge_grid_is_refused_at_once(sweep_file, tmp_path):
    file = sweep_file(grid={f"axis{number}": list(range(10)) for number in range(12)})
    start = time.process_time()
    with pytest.raises(InputError, match="limit is 1,000,000"):
        sweep(file, tmp_path / "out")
    assert time.process_time() - start < 2


def test_the_way_a_file_is_saved_changes_no_run(tmp_path):
    def runs(content):
        (tmp_path / "sweep.yaml").write_bytes(content.encode())
        space = Space(SweepFile.read(tmp_path / "sweep.yaml"), 0, Job.checked_settings)
        jobs = [space.job(run, space.random_draw(run // 2)) for run in range(space.sweep.runs)]
        return [(job.seed, job.checked_settings()) for job in jobs]

    plain = DRAWN + "seeds: 2\ngrid: {delta: [0.00001, 0.1], steps: [1, 2]}\n"
    plain += "space: {x: {low: 0.001, high: 1}}"
    saved = "\ufeffSpace:\r\n  X: {High: 1, Low: 1e-3}\r\nENV: [flat]\r\nAlgorithm: toy\r\n"
    saved += (
        "samples: '3'\r\nseeds: [0, 1]\r\nsettings:\r\ngrid: {steps: [1, 2], Delta: [1e-5, .1]}"
    )
    assert runs(saved) == runs(plain)
    assert len(set(map(repr, runs(plain)))) == 24


@pytest.mark.parametrize(
    ("text", "modes"),
    [
        ("metric: regret\nearly_stopping: {metric: regret}", ("min", "min")),
        ("metric: below_floor\nearly_stopping: {metric: value}", ("min", "max")),
        ("metric: cost\nmode: min\nearly_stopping: {metric: cost}", ("min", "min")),
        ("Metric: regret\nEarly_Stopping: {Metric: mean_return}", ("min", "max")),
        ("metric: regret\nmode: max\nearly_stopping: {metric: violations}", ("max", "min")),
    ],
)
def test_a_metric_is_ranked_in_its_own_direction(tmp_path, text, modes):
    (tmp_path / "sweep.yaml").write_text(TOY + text)
    read = SweepFile.read(tmp_path / "sweep.yaml")
    assert (read.mode, read.early_stopping.mode) == modes


@pytest.mark.parametrize("algorithm", ["gradient", "daedalus", "safe-ucbvi"])
def test_an_algorithm_lists_exactly_the_metrics_that_it_gives(algorithm):
    experiment = Job(algorithm, "inventory", 0, {"episodes": 200}).build(InProcess())
    while not experiment.done:
        assert set(experiment.step()) == set(experiment.step_metrics)
    numbers = {name for name, value in scalars(experiment.result()) if not isinstance(value, str)}
    assert numbers == set(experiment.result_metrics)
