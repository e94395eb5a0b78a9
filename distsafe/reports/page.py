"""Whatever results a folder holds, as one page that loads nothing and runs nothing."""

import base64
import io
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

from distsafe import storage
from distsafe.certify.evaluation import EVALUATION_FILE
from distsafe.certify.results import CERTIFICATE_FILE, read_certificate
from distsafe.errors import InputError
from distsafe.figures import rounded, rounded_down, rounded_up
from distsafe.reports import exploration, improvement, sweep, weights

REPORT_FILE = "report.html"
_RESULT_FILE, _SWEEP_TABLE = "result.json", "results.parquet"
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 10}

Section = tuple[str, dict[str, Any]]
"""A template's name, and what it shows."""


def report(folder: str | Path, *, out: str | Path | None = None) -> dict[str, Any]:
    """Write the page for a folder from `improve`, `evaluate`, `run` or `sweep`, or of runs."""
    folder = Path(folder)
    out = folder / REPORT_FILE if out is None else Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot tell the format of {out}. End it in .html.")
    try:
        with matplotlib.rc_context(_STYLE):
            sections = list(_sections(folder))
            page = _template().render(
                sections=sections, name=folder.resolve().name, version=version("distsafe")
            )
    except (LookupError, TypeError, jinja2.UndefinedError, pa.ArrowException) as error:
        raise InputError(f"A result in {folder} is damaged ({error}). Restore it.") from error
    if not sections:
        raise InputError(
            f"There is no finished result in {folder}. Give the --out folder of improve, evaluate, "
            "run or sweep, or a folder of runs."
        )
    with storage.replacing(out) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return {"out": str(out), "sections": [name for name, _ in sections]}


def _sections(folder: Path) -> Iterator[Section]:
    if (folder / CERTIFICATE_FILE).exists():
        yield "certificate", _weighed(read_certificate(folder))
    if (folder / EVALUATION_FILE).exists():
        yield "evaluation", _weighed(storage.read_json(folder / EVALUATION_FILE, "evaluation", 1))
    if _is_sweep(folder):
        yield from _sweep(folder)
        return
    runs = [storage.read_json(path, "run", 1) for path in _run_files(folder)]
    if improving := [run for run in runs if run["kind"] == "improvement"]:
        yield "improvement", {"envs": improvement.environments(improving)}
    if exploring := [run for run in runs if run["kind"] == "exploration"]:
        yield "exploration", {"runs": exploring, "figures": exploration.figures(exploring)}


def _weighed(result: dict[str, Any]) -> dict[str, Any]:
    counts = result.get("weight_counts")
    return {"result": result, "weights": weights.figure(counts) if counts else None}


def _is_sweep(folder: Path) -> bool:
    return (folder / _SWEEP_TABLE).exists() or (folder / "winner" / CERTIFICATE_FILE).exists()


def _sweep(folder: Path) -> Iterator[Section]:
    finished, table = folder / _RESULT_FILE, folder / _SWEEP_TABLE
    summary = storage.read_json(finished, "sweep", 1) if finished.exists() else None
    if summary and "certificate" in summary:
        yield "certificate", _weighed(summary["certificate"])
    figures = sweep.figures(pq.read_table(table)) if table.exists() else []
    yield "sweep", {"result": summary, "figures": figures}


def _run_files(folder: Path) -> list[Path]:
    if (folder / _RESULT_FILE).exists():
        return [folder / _RESULT_FILE]
    below = (path for depth in (1, 2, 3) for path in folder.glob("*/" * depth + _RESULT_FILE))
    return sorted(path for path in below if not _is_sweep(path.parent))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("distsafe.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"png": _png, "number": _number, "percent": _percent}
    return environment.get_template("page.html")


def _png(figure: Figure) -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _number(value: float | None, digits: int = 3, rounding: str = "nearest") -> str:
    """A bound is rounded "down" or "up", toward its safe side."""
    if value is None:
        return "n/a"
    if isinstance(value, int):
        return f"{value:,}"
    # Large figures keep all their whole digits.
    digits = max(digits, len(f"{abs(value):.0f}"))
    return {"nearest": rounded, "down": rounded_down, "up": rounded_up}[rounding](value, digits)


def _percent(share: float | None, signed: bool = False) -> str:
    if share is None:
        return "n/a"
    return (
        f"{share:+.1%}"
        if signed
        else f"{share:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}%}"
    )
