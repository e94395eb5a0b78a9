import io
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from distsafe.reports.sweep import figures, mean_and_interval


def table_of(rows):
    return pa.Table.from_pylist(
        [{"algorithm": "a", "env": "e", "status": "done", **r} for r in rows]
    )


def test_the_interval_is_students_across_seeds_not_across_runs():
    rows = [
        {"seed": seed, "settings.x": 1, "settings.z": z, "regret": seed + z}
        for seed, z in product((1, 2, 3), (-50, 50))
    ]
    mean, half = mean_and_interval(table_of(rows), "settings.x", "regret")[1]
    assert (mean, half) == pytest.approx((2, 4.302653 / 3**0.5))


def test_deltas_get_lines_of_their_own_and_failures_are_left_out():
    rows = [
        {"seed": seed, "settings.x": x, "settings.delta": delta, "regret": x + delta}
        for seed, x, delta in product((0, 1), (1, 2), (0.1, 0.2))
    ]
    rows.append({**rows[0], "status": "stopped", "regret": 99.0})
    (caption, by_x), _ = figures(table_of(rows))
    assert caption == "e: results by x. Bars are 95% intervals across 2 seeds."
    drawn = [list(bars.lines[0].get_ydata()) for bars in by_x.axes[0].containers]
    assert np.allclose(drawn, [[1.1, 2.1], [1.2, 2.2]])
    assert [text.get_text() for text in by_x.legends[0].get_texts()] == ["delta 0.1", "delta 0.2"]


def test_users_text_is_never_read_as_mathematics():
    odd = r"$\nonsense{$"
    rows = [
        {"algorithm": name, "seed": 0, f"settings.{odd}": value, odd: 1.0}
        for name, value in product((odd, "_b"), (odd, "plain"))
    ]
    drawn = figures(table_of(rows))
    assert len(drawn) == 2
    for _, figure in drawn:
        figure.savefig(io.BytesIO(), format="svg")
    assert [text.get_text() for text in drawn[1][1].legends[0].get_texts()] == [odd, "_b"]


def test_thousands_of_draws_are_pooled():
    xs = np.random.default_rng(0).uniform(size=5000)
    ((caption, figure),) = figures(table_of({"seed": 0, "settings.x": x, "regret": x} for x in xs))
    x, y = figure.axes[0].containers[0].lines[0].get_data()
    assert "pooled" in caption
    assert len(x) == 12
    assert np.allclose(np.asarray(x, float), np.asarray(y, float), atol=0.01)


def test_a_sweep_without_a_finished_run_has_no_figure():
    assert figures(table_of([{"seed": 0, "status": "failed"}])) == []


def test_runs_without_a_guarantee_are_not_pooled_with_the_others():
    rows = [
        {"seed": 0, "settings.eta": eta, "settings.scale": scale, "guaranteed": scale is None}
        | {"regret": 1.0 if scale is None else 9.0}
        for eta, scale in product((1, 2), (None, 0.02))
    ]
    (_, by_eta), (caption, _) = figures(table_of(rows))
    assert "results by scale" in caption
    drawn = [list(bars.lines[0].get_ydata()) for bars in by_eta.axes[0].containers]
    assert drawn == [[9, 9], [1, 1]]
    assert [t.get_text() for t in by_eta.legends[0].get_texts()] == ["no guarantee", "guaranteed"]
