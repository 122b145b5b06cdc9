"""Secrets reach no file, files are as private as their data, and stored code runs only if this user chose it."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from golf.core.privacy import HIDDEN, keep_as_private_as, umask, without_secrets

KEY = "k3y-of-mine-0123456789"


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        *((name, KEY, HIDDEN) for name in ("api_key", "HF_TOKEN", "password", "Authorization", "judge_key")),
        ("url", "https://me:pass@host/v1?key=abcdefgh1&x=1", f"https://{HIDDEN}@host/v1?key={HIDDEN}&x=1"),
        ("use", ["mcp:server --api-key abcdefgh1"], [f"mcp:server --api-key {HIDDEN}"]),
        *(
            (name, value, value)
            for name, value in [("answer_key", "solution"), ("eos_token", "</s>"), ("max_tokens", 9)]
        ),
    ],
)
def test_what_counts_as_a_secret(name, value, stored):
    assert without_secrets({"kwargs": {name: value}}) == {"kwargs": {name: stored}}


def test_a_key_reaches_no_file_and_no_message(golf, store, arguments, tmp_path):
    secret = f"tasks.custom.kwargs.api_key={KEY}"
    store(secret)
    printed = [golf("train", *arguments, secret, "--print-config"), golf("train", "--config", "run", secret)]
    assert "api_key held a secret" in golf("eval", "run", status=2).err
    (tmp_path / "reward.py").write_text("def grade(prompt, response, row, api_key):\n    raise OSError(api_key)\n")
    printed.append(golf("eval", "run", secret))
    assert f"OSError: {HIDDEN}" in printed[-1].err
    texts = [
        *(one.out + one.err for one in printed),
        *(str(p.read_bytes()) for p in tmp_path.rglob("*") if p.is_file()),
    ]
    assert not [text for text in texts if KEY in text]


@pytest.mark.parametrize(
    ("file", "folder", "mask"),
    [(0o644, 0o755, 0o022), (0o640, 0o755, 0o027), (0o600, 0o755, 0o077), (0o644, 0o700, 0o077)],
)
def test_the_umask_follows_who_can_read_the_data(file, folder, mask):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(folder)
        (data := Path(name, "data")).touch()
        data.chmod(file)
        os.umask(0o022)
        keep_as_private_as(data)
        assert umask() == mask


def test_all_that_is_made_from_private_data_is_private(golf, store, tmp_path):
    os.umask(0o022)
    before = set(tmp_path.rglob("*"))
    store()
    os.umask(0o022)
    golf("merge", "run"), golf("eval", "run"), golf("report", "run", "-o", "page.html")
    made = set(tmp_path.rglob("*")) - before
    assert len(made) > 20 and not [path for path in made if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)]
    assert umask() == 0o022


def test_somebody_else_s_run_runs_no_code_until_this_user_chooses_it(golf, store, tmp_path):
    store()
    shutil.rmtree(tmp_path / "state")
    (tmp_path / "reward.py").write_text("open('ran', 'w')\ndef grade(prompt, response, row):\n    return 1\n")
    (tmp_path / "mine.py").write_text("def grade(prompt, response, row):\n    return 1\n")
    assert "--trust-code" in golf("eval", "run", status=2).err
    golf("eval", "run", "task=mine.py:grade")
    assert not (tmp_path / "ran").exists()
    golf("eval", "run", "--trust-code")
    assert (tmp_path / "ran").exists()


def test_the_plan_names_every_place_that_data_goes(golf, arguments, server):
    assert "data also goes to   nowhere" in golf("train", *arguments, "--dry-run").out
    more = ["method=golf", "trainer.logger=[console,wandb]", "tasks.judge.add_critique=true", "refiner.model=big"]
    plan = golf("train", *arguments, *more, "--dry-run").out
    host = server.url.removesuffix("/v1")
    assert all(place in plan for place in ("wandb: the config", f"the judge at {host}", f"the refiner at {host}"))
