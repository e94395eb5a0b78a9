import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distsafe
from benchmarks.problems import Bandit
from distsafe import storage
from distsafe.reports import improvement

BANDIT = Bandit.of_means([0.5, 0.5], [[0.2, 0.8], [0.7, 0.3]])
RANGE = {"return_range": (0, 1)}
COLUMN = 'obs_"><script>window.hit=1</script>'
CATEGORIES = ["<img src=x onerror=window.hit=1>", r"{{ 7*7 }} $\frac{$ &amp; </table>"]
ACTIONS = ["<b>bold</b>", "' onclick='window.hit=1"]
MATH = r"$\notacommand{$ <i>env</i>"
QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"


def page_of(folder):
    distsafe.report(folder)
    return (folder / "report.html").read_text()


def hostile_log():
    columns = BANDIT.columns(1500, np.random.default_rng(0), whole=False)
    columns[COLUMN] = np.array(CATEGORIES)[columns.pop("obs_context")]
    return pa.table(columns | {"action": np.array(ACTIONS)[columns["action"]]})


@pytest.fixture(scope="module")
def run_result(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return distsafe.run("gradient", "transit-small", out, episodes=300, score_runs=20)


def test_users_text_stays_text_in_a_browser(tmp_path, run_result):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is absent")
    from playwright.sync_api import sync_playwright

    folder = tmp_path / "<u>name"
    assert distsafe.improve(hostile_log(), out=folder, **RANGE)["certified"]
    distsafe.evaluate(hostile_log(), policy=folder, out=folder, **RANGE)
    storage.write_json(
        folder / "result.json", "run", 1, run_result | {"env": MATH, "algorithm": MATH}
    )
    assert distsafe.report(folder)["sections"] == ["certificate", "evaluation", "improvement"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        # The page's own policy against scripts is switched off, so that only escaping is on trial.
        page, requests = browser.new_page(bypass_csp=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "report.html").as_uri())
        text = page.inner_text("body")
        assert all(given in text for given in (COLUMN, *CATEGORIES, *ACTIONS, MATH, folder.name))
        assert page.evaluate("window.hit") is None
        assert page.locator("script, b, i, u, [onclick], [onerror]").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        assert len([url for url in requests if not url.startswith("data:")]) == 1


def test_a_certificate_shows_where_the_policy_differs(tmp_path):
    result = distsafe.improve(BANDIT.table(1500, np.random.default_rng(0)), out=tmp_path, **RANGE)
    probs = np.column_stack(distsafe.predict(tmp_path, pa.table({"obs_context": [0, 1]})).columns)
    (column,) = result["comparison"]["columns"]
    found = [(g["where"], g["action"], g["before"], g["after"]) for g in column["groups"]]
    assert found == [
        ("0", "1", 0.5, pytest.approx(probs[0, 1])),
        ("1", "0", 0.5, pytest.approx(probs[1, 0])),
    ]
    assert sum(result["weight_counts"]) == result["test_episodes"]
    page = page_of(tmp_path)
    assert "Certified:" in page and "obs_context" in page and result["assumptions"][0] in page


def test_nothing_uncertified_looks_certified(tmp_path):
    log = BANDIT.table(600, np.random.default_rng(0))
    distsafe.improve(log, margin=0.9, out=tmp_path / "failed", **RANGE)
    distsafe.improve(log.slice(0, 8), out=tmp_path / "untested", **RANGE)
    distsafe.evaluate(log, policy="uniform", bound="t", out=tmp_path / "approximate", **RANGE)
    for name, title in (
        ("failed", "Not certified"),
        ("untested", "Not certified"),
        ("approximate", "without a guarantee"),
    ):
        page = page_of(tmp_path / name)
        assert title in page and "confidence" not in page


def test_continuous_actions_are_compared_by_their_means(tmp_path):
    rng = np.random.default_rng(0)
    seen, moves = rng.normal(size=(2, 1500))
    logp = -(moves**2) / 2 - np.log(2 * np.pi) / 2
    log = pa.table({"obs_x": seen, "action_0": moves, "reward": moves * seen > 0, "logp": logp})
    groups = distsafe.improve(log, out=tmp_path, **RANGE)["comparison"]["columns"][0]["groups"]
    assert groups[0]["after"] < -0.3 and groups[-1]["after"] > 0.3
    assert "the mean action" in page_of(tmp_path)


def test_runs_are_overlaid_and_the_unguaranteed_are_marked(tmp_path, run_result):
    wild = [cycle | {"bound": 1e9} for cycle in run_result["cycles"]]
    printed = run_result | {"algorithm": "printed", "guaranteed": False, "cycles": wild}
    runs = [printed, run_result, run_result | {"seed": 1}]
    for number, run in enumerate(runs):
        storage.write_json(tmp_path / f"runs/{number}/result.json", "run", 1, run)
    distsafe.run("safe-ucbvi", "inventory", tmp_path / "explored", episodes=5)
    page = page_of(tmp_path)
    assert "Safe exploration" in page and "no guarantee" in page and "is not certified" in page
    assert f"{run_result['policy']['cvar_5']:.2f}" in page
    (env,) = improvement.environments(runs)
    assert [(row["label"], row["seeds"]) for row in env["rows"]] == [
        ("gradient", 2),
        ("printed", 1),
    ]
    assert env["progress"].axes[0].get_ylim()[1] < 2 * run_result["final_value"]


def test_a_sweep_gets_its_plots_before_it_has_finished(tmp_path):
    runs = {"algorithm": ["a"] * 4, "env": [MATH] * 4, "status": ["done"] * 4, "seed": [0, 1, 0, 1]}
    table = pa.table(runs | {"settings.x": [1, 1, 2, 2], "regret": [1.0, 2, 3, 4]})
    pq.write_table(table, tmp_path / "results.parquet")
    page = page_of(tmp_path)
    assert "has not finished" in page and page.count("<img") == 1 and "<i>" not in page


def test_empty_and_damaged_folders_are_refused(tmp_path):
    with pytest.raises(distsafe.InputError, match="no finished result"):
        distsafe.report(tmp_path)
    stamp = {"format": "distsafe-certificate", "format_version": 1}
    (tmp_path / "certificate.json").write_text(json.dumps(stamp))
    with pytest.raises(distsafe.InputError, match="damaged"):
        distsafe.report(tmp_path)
    assert not (tmp_path / "report.html").exists()
