"""Sets the replies of a run's first and latest validation side by side."""

import re
from pathlib import Path
from typing import Any

from golf.core.text import shorten
from golf.report.runs import finite, json_object
from golf.run.folder import RunFolder

_MAX_CHARACTERS = 1500


def first_and_latest(run: Path) -> dict[int, list[dict[str, Any]]]:
    """Returns the records of those two validations, by their step."""
    named = ((re.fullmatch(r"after_(\d+)", path.stem), path) for path in RunFolder(run).replies.glob("*.jsonl"))
    files = {int(found[1]): path for found, path in named if found}
    ends = (min(files), max(files)) if files else ()
    return {step: [*filter(None, map(json_object, files[step].read_bytes().splitlines()))] for step in ends}


def before_and_after(run: Path) -> list[list[str]]:
    """Returns a table whose first row holds the titles. It is empty if the run has recorded no replies."""
    by_step = {
        step: {str(one.get("origin")): one for one in records if "reply" in one}
        for step, records in first_and_latest(run).items()
    }
    if not by_step:
        return []
    latest = by_step[max(by_step)]
    columns = {"prompt": "Prompt"}
    if any("logged" in one for one in latest.values()):
        columns |= {"logged": "Logged reply", "feedback": "Feedback"}

    def reply(record: dict[str, object]) -> str:
        score = finite(record.get("score"))
        return shorten(str(record.get("reply", "")), _MAX_CHARACTERS) + (
            "" if score is None else f"\n(score {score:.2g})"
        )

    return [[*columns.values(), *(f"At step {step}" for step in by_step)]] + [
        [shorten(str(one.get(key, "")), _MAX_CHARACTERS) for key in columns]
        + [reply(records.get(origin, {})) for records in by_step.values()]
        for origin, one in latest.items()
    ]
