"""Answers and judgments that the last release saved are found again with --reuse, so nobody pays for them twice.

stored_by_release/ is the folder in which release 7481d84 ran the commands of printed.json, with a scripted judge.
Never write it again with later code. A file's name is a digest of the settings, so a failure here usually means
that `EvalJob.identity` has changed, as it does when a task or the method gains a setting.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.promises.test_format_1 import part_of

STORED = Path(__file__).with_name("stored_by_release")


@pytest.mark.parametrize(
    "printed", json.loads((STORED / "printed.json").read_text()), ids=["eval", "refine", "probe", "judged"]
)
def test_nothing_is_sampled_or_judged_again(printed, run, server, tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("golf.evaluation.runner.open_model", lambda *_, **__: pytest.fail("the model was opened"))
    summary = run(*printed["arguments"], "--reuse").summary
    assert part_of(summary, printed["summary"]) == part_of(printed["summary"], printed["summary"])
    assert not server.requests and not server.checks
