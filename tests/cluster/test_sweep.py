from collections import Counter

import pyarrow.parquet as pq
import pytest

from distsafe.api.run import run
from distsafe.api.sweep import sweep
from distsafe.cluster.sweep_store import SweepStore
from distsafe.errors import InputError

pytestmark = pytest.mark.usefixtures("local_ray")


def rows(out):
    return pq.read_table(out / "results.parquet").to_pylist()


def steps_taken(diary):
    return Counter((diary / "steps").read_text().splitlines())


def interrupted(monkeypatch, method, calls, *arguments):
    """Press Ctrl-C just after the store's `method` has been called so often."""
    original, seen = getattr(SweepStore, method), []

    def then_interrupt(*given):
        original(*given)
        seen.append(given)
        if len(seen) == calls:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SweepStore, method, then_interrupt)
        sweep(*arguments)


def test_a_grid_gives_what_single_runs_give(sweep_file, tmp_path, capfd):
    (tmp_path / "hill.txt").write_text("5")
    grid = {"x": [0, 1, "25e-1"], "delta": [0.1, 0.2]}
    keys = {"env": "hill.txt", "grid": grid, "seeds": 2, "settings": {"diary": str(tmp_path)}}
    summary = sweep(sweep_file(**keys, metric="policy.mean"), tmp_path / "out", seed=7)
    assert (summary["trials"], summary["failed"]) == (12, 0)
    assert capfd.readouterr().out == ""
    found = {(r["settings.x"], r["settings.delta"], r["seed"]): r for r in rows(tmp_path / "out")}
    assert set(found) == {(x, d, s) for x in (0, 1, 2.5) for d in (0.1, 0.2) for s in (7, 8)}
    for (x, delta, seed), row in found.items():
        alone = run(
            "toy", tmp_path / "hill.txt", tmp_path / str(row["run"]), seed, x=x, delta=delta
        )
        assert row["policy.mean"] == alone["policy"]["mean"]
    # The toy does better with a larger delta, yet each delta has its own best.
    best = [(point["settings"]["delta"], point["settings"]["x"]) for point in summary["best"]]
    assert best == [(0.1, 1), (0.2, 1)]
    mean = (found[1, 0.1, 7]["policy.mean"] + found[1, 0.1, 8]["policy.mean"]) / 2
    assert summary["best"][0]["value"] == pytest.approx(mean)

    taken = steps_taken(tmp_path)
    again = sweep(sweep_file(**keys, metric="policy.mean", mode="min"), tmp_path / "out", seed=7)
    assert [point["settings"]["x"] for point in again["best"]] == [2.5, 2.5]
    assert steps_taken(tmp_path) == taken

    before = (tmp_path / "out" / "results.parquet").read_bytes()
    with pytest.raises(InputError, match="seeds was 2 and is now 3"):
        sweep(sweep_file(**keys | {"seeds": 3}), tmp_path / "out", seed=7)
    (tmp_path / "hill.txt").write_text("6")
    with pytest.raises(InputError, match=r"hill\.txt has changed"):
        sweep(sweep_file(**keys), tmp_path / "out", seed=7)
    assert (tmp_path / "out" / "results.parquet").read_bytes() == before


def test_an_interrupted_sweep_repeats_no_finished_run(sweep_file, tmp_path, monkeypatch):
    space = {"x": {"low": 0.01, "high": 10, "log": True}, "steps": {"low": 1, "high": 3}}
    file = sweep_file(space=space, samples=300, settings={"diary": str(tmp_path)})
    interrupted(monkeypatch, "add_rows", 4, file, tmp_path / "out")
    finished = rows(tmp_path / "out")
    assert 4 <= len(finished) < 300
    sweep(file, tmp_path / "out")
    final, taken = rows(tmp_path / "out"), steps_taken(tmp_path)
    assert [row["run"] for row in final] == list(range(300))
    for row in finished:
        assert final[row["run"]] == row
        assert taken[f"{row['settings.x']} 0 0 InProcess"] == 1
    assert {row["settings.steps"] for row in final} == {1, 2, 3}
    assert 0.1 < sorted(row["settings.x"] for row in final)[150] < 1


def test_an_interrupted_run_goes_on_from_its_checkpoint(sweep_file, tmp_path, monkeypatch):
    file = sweep_file(settings={"steps": 6, "diary": str(tmp_path)}, checkpoint_seconds=0)
    interrupted(monkeypatch, "add_checkpoint", 3, file, tmp_path / "out")
    sweep(file, tmp_path / "out")
    (row,) = rows(tmp_path / "out")
    assert row["policy.mean"] == run("toy", "flat", tmp_path / "alone", steps=6)["policy"]["mean"]
    assert row["steps"] == 6
    assert list(steps_taken(tmp_path).values()) == [1] * 6
    assert list((tmp_path / "out" / "checkpoints").iterdir()) == []


def test_failures_are_reported_and_stop_nothing_else(sweep_file, tmp_path):
    grid = {"fault": ["die", "raise", "die-once", ""]}
    summary = sweep(sweep_file(grid=grid, settings={"diary": str(tmp_path)}), tmp_path / "out")
    killer, broken, unlucky, calm = rows(tmp_path / "out")
    assert (summary["trials"], summary["failed"]) == (4, 2)
    assert [failure["run"] for failure in summary["failures"]] == [0, 1]
    assert "died 4 times" in killer["error"]
    assert broken["error"].startswith("ZeroDivisionError('the toy broke')")
    assert (unlucky["status"], unlucky["policy.mean"]) == ("done", calm["policy.mean"])


def test_a_failed_run_is_tried_again_by_the_next_start(sweep_file, tmp_path):
    file = sweep_file(settings={"diary": str(tmp_path / "absent")})
    assert sweep(file, tmp_path / "out")["failed"] == 1
    (tmp_path / "absent").mkdir()
    summary = sweep(file, tmp_path / "out")
    assert (summary["trials"], summary["failed"]) == (1, 0)


def test_runs_with_pools_do_not_deadlock_on_two_cores(sweep_file, tmp_path):
    file = sweep_file(seeds=3, settings={"diary": str(tmp_path)}, resources={"cpus": 8})
    sweep(file, tmp_path / "out")
    assert {line.split()[3] for line in steps_taken(tmp_path)} == {"ActorPool"}
    alone = run("toy", "flat", tmp_path / "alone", seed=2)
    assert rows(tmp_path / "out")[2]["policy.mean"] == alone["policy"]["mean"]


def test_optuna_closes_in_across_an_interruption(sweep_file, tmp_path, monkeypatch):
    space = {"x": {"low": -10, "high": 10}, "steps": [1, 2]}
    file = sweep_file(space=space, samples=30, sampler="optuna", metric="policy.mean")
    interrupted(monkeypatch, "add_rows", 5, file, tmp_path / "out", 0, 1)
    finished = rows(tmp_path / "out")
    summary = sweep(file, tmp_path / "out", workers=1)
    final = rows(tmp_path / "out")
    assert final[:5] == finished
    assert len({row["settings.x"] for row in final}) == summary["trials"] == 30
    # Random draws would put 3 of the last 15 this close.
    assert sum(abs(row["settings.x"] - 1) < 2 for row in final[15:]) >= 7


def test_early_stopping_never_compares_deltas(sweep_file, tmp_path):
    file = sweep_file(
        grid={"delta": [0.9, 0.1], "x": [1, 5]},
        settings={"steps": 5},
        early_stopping={"metric": "value"},
    )
    assert sweep(file, tmp_path / "out", workers=1)["stopped"] == 2
    ends = [(row["settings.x"], row["status"], row["steps"]) for row in rows(tmp_path / "out")]
    assert ends == [(1, "done", 5)] * 2 + [(5, "stopped", 2)] * 2


def test_a_mistyped_metric_ends_the_sweep_at_its_first_result(sweep_file, tmp_path):
    with pytest.raises(InputError, match=r"Did you mean 'policy\.mean'"):
        sweep(sweep_file(seeds=1000, metric="polcy.mean"), tmp_path / "out")
    assert sweep(sweep_file(metric="policy.mean"), tmp_path / "out")["trials"] == 1
