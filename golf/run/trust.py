"""A run's config can name code. Only code that this user has chosen before is run without being named again."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.privacy import without_secrets
from golf.core.settings import select
from golf.run import fingerprints

logger = logging.getLogger(__name__)


def remember_choice(tasks: Mapping[str, Any]) -> None:
    """`tasks` is that section of a run's stored config."""
    try:
        for choice in _code_in(tasks):
            _mark(choice).parent.mkdir(0o700, parents=True, exist_ok=True)
            _mark(choice).touch()
    except OSError as error:
        logger.warning("cannot note that you chose this code (%s), so `golf eval` will need --trust-code", error)


def require_chosen(tasks: Mapping[str, Any], run: str) -> None:
    if unknown := [choice for choice in _code_in(tasks) if not _mark(choice).exists()]:
        raise UserError(
            f"{run} names {unknown[0][0]}, which you have not trained with here. Read it, and then pass --trust-code "
            "to run it. Or name a grader of your own, with task= or env=."
        )


def _code_in(tasks: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Returns each file, command, package or server that grading would turn to, with its arguments."""
    environments = [name for name in select(tasks, "env.use", []) if not str(name).isidentifier()]
    choices = [(str(name), select(tasks, "env.kwargs", {})) for name in environments]
    function = [(str(name), None) for name in [select(tasks, "custom.function")] if name]
    return [*choices, *function, *((str(file), None) for file in fingerprints.code_files(dict(tasks)))]


def _mark(choice: tuple[str, Any]) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
    return state / "golf" / "chosen" / fingerprints.of_values([without_secrets(choice)])
