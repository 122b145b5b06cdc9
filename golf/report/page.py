"""Writes the page: the runs as JSON, with the style and scripts of `assets/` inlined."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from golf.core.durable import replacing
from golf.core.errors import UserError
from golf.core.ownership import make_way
from golf.report import summary
from golf.report.curves import axes, charts
from golf.report.diagnosis import diagnose
from golf.report.groups import select_groups
from golf.report.replies import before_and_after
from golf.report.runs import Run, read_runs

#: Bytes for the groups of all runs together.
ROOM_FOR_GROUPS = 12_000_000
_MARK = b"<title>GOLF report</title>"
_SCRIPTS = ("dom.js", "state.js", "charts.js", "groups.js", "browser.js", "replies.js", "critiques.js", "page.js")


def write_run_report(run: Path) -> str:
    """Returns the run's summary, for the console."""
    if not (run / "metrics.jsonl").exists():  # plain verl's folder has none
        return ""
    write_report([run], run / "report.html")
    return summary.describe(*read_runs([run]))


def write_report(runs: Sequence[Path], output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output} is not the name of an HTML file. Name one such as report.html.")
    read = read_runs(runs)
    data = {"runs": [_describe(run, ROOM_FOR_GROUPS // len(read)) for run in read], "charts": charts(read)}
    script = "\n".join(map(_asset, _SCRIPTS))
    page = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no text can close the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    try:
        make_way(output, _MARK)
        with replacing(output) as partial:
            partial.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {output}: {error.strerror}. Name another file with --output.") from None


def _describe(run: Run, room: int) -> dict[str, Any]:
    try:
        selection = select_groups(run, room)
    except OSError as error:
        raise UserError(f"Cannot read the groups of {run.path}: {error}") from None
    score = summary.score_of(run)
    return {
        "name": run.name,
        "settings": run.settings,
        "score": str(score or ""),
        "change": score.change if score else "",
        "totals": summary.totals(run),
        "summary": summary.summary_of(run),
        "axes": axes(run),
        "findings": [asdict(finding) for finding in diagnose(run)],
        "replies": before_and_after(run.path),
        **vars(selection),
    }


def _asset(name: str) -> str:
    return (files("golf.report") / "assets" / name).read_text(encoding="utf-8")
