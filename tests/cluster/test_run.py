import json
import signal
import subprocess
import sys
import time

import pytest
from ray import tune

from distsafe.api.run import run
from distsafe.cluster.trainable import ExperimentTrainable
from distsafe.errors import InputError


def timeless(result):
    return {key: value for key, value in result.items() if key != "seconds"}


def steps_taken(diary):
    path = diary / "steps"
    return [line.split()[2:] for line in path.read_text().splitlines()] if path.exists() else []


def test_writes_the_result_and_the_outputs(tmp_path):
    result = run("toy", "flat", tmp_path, seed=4, x="1e-1")
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stored == {"format": "distsafe-run", "format_version": 1, **result}
    assert (result["algorithm"], result["env"], result["seed"]) == ("toy", "flat", 4)
    assert (result["settings"]["x"], result["settings"]["steps"]) == (0.1, 3)
    assert float((tmp_path / "value.txt").read_text()) == result["policy"]["mean"]


def test_a_finished_run_is_not_run_again(tmp_path):
    first = run("toy", "flat", tmp_path / "out", diary=str(tmp_path))
    assert run("toy", "flat", tmp_path / "out", diary=str(tmp_path), steps=3) == first
    assert len(steps_taken(tmp_path)) == 3


def test_a_killed_run_resumes_and_a_running_one_is_left_alone(tmp_path):
    settings = {"steps": 6, "pause": 0.2, "diary": str(tmp_path)}
    out = str(tmp_path / "out")
    code = f"from distsafe.api.run import run; run('toy', 'flat', {out!r}, **{settings})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while len(steps_taken(tmp_path)) < 3:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(InputError, match="Another process"):
                run("toy", "flat", out, **settings)
        finally:
            process.kill()
    resumed = run("toy", "flat", out, **settings)
    assert len(steps_taken(tmp_path)) in (6, 7)
    assert resumed["draws"] == run("toy", "flat", tmp_path / "calm", steps=6)["draws"]
    assert resumed["seconds"] >= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 1}, "seed was 0 and is now 1"), ({"x": 2}, "settings.x was 0.0 and is now 2.0")],
)
def test_a_changed_command_is_not_mixed_with_a_checkpoint(tmp_path, change, message):
    with pytest.raises(ZeroDivisionError):
        run("toy", "flat", tmp_path, fault="raise")
    before = (tmp_path / "checkpoint" / "toy.json").read_bytes()
    with pytest.raises(InputError, match=message):
        run("toy", "flat", tmp_path, fault="raise", **change)
    assert (tmp_path / "checkpoint" / "toy.json").read_bytes() == before


def test_a_changed_scenario_file_is_a_changed_command(tmp_path):
    scenario = tmp_path / "hill.txt"
    scenario.write_text("5")
    run("toy", scenario, tmp_path / "out")
    scenario.write_text("6")
    with pytest.raises(InputError, match=r"hill\.txt has changed"):
        run("toy", scenario, tmp_path / "out")


def test_a_mistake_does_not_use_up_the_folder(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'flat'"):
        run("toy", "flta", tmp_path)
    with pytest.raises(InputError, match="Did you mean 'steps'"):
        run("toy", "flat", tmp_path, stpes=2)
    with pytest.raises(InputError, match="seed"):
        run("toy", "flat", tmp_path, seed=-1)
    assert len(run("toy", "flat", tmp_path)["draws"]) == 3


def test_leaves_other_results_and_files_alone(tmp_path):
    (tmp_path / "certificate.json").write_text("{}")
    with pytest.raises(InputError, match="another command"):
        run("toy", "flat", tmp_path)
    with pytest.raises(InputError, match="Cannot write"):
        run("toy", "flat", tmp_path / "certificate.json")
    assert (tmp_path / "certificate.json").read_text() == "{}"


def test_on_ray_a_dying_trainable_gives_the_same_result(local_ray, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hill.txt").write_text("5")
    settings = {"fault": "die-once", "diary": str(tmp_path)}
    on_ray = run("toy", "hill.txt", "ray", workers=2, **settings)
    assert (tmp_path / "died").exists()
    assert steps_taken(tmp_path) == [[str(step), "ActorPool"] for step in range(3)]
    assert timeless(on_ray) == timeless(run("toy", "hill.txt", "here", **settings))
    assert (tmp_path / "ray" / "value.txt").read_text() == repr(on_ray["policy"]["mean"])
    assert capfd.readouterr().out == ""


def test_on_ray_bad_input_keeps_its_message(local_ray, tmp_path):
    with pytest.raises(InputError, match=r"^Unknown environment 'flta'"):
        run("toy", "flta", tmp_path, workers=2)


def test_the_trainable_resumes_from_tunes_own_checkpoints(local_ray, tmp_path):
    settings = {"fault": "die-once", "diary": str(tmp_path)}
    (trial,) = tune.run(
        ExperimentTrainable,
        config={"algorithm": "toy", "env": "flat", "settings": settings},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
        max_failures=1,
        storage_path=str(tmp_path / "tune"),
        verbose=0,
    ).trials
    assert len(steps_taken(tmp_path)) == 3
    assert trial.last_result["result"]["draws"] == run("toy", "flat", tmp_path / "here")["draws"]
