"""A stored result is reused only if all that decided it is the same."""

import json
import os
import subprocess
import sys

import pytest

from golf.config.compose import compose_run
from golf.plan.identity import identity_of
from golf.plan.plan import make_plan
from golf.run import manifest
from golf.tasks.task_set import TaskSet
from tests.support import tiny
from tests.support.runs import ROOT, write_lines
from tests.tasks.chat.server import verdict_line

LR = "actor_rollout_ref.actor.optim.lr"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (f"{LR}=1e-3", "optim.lr was 2e-05, is 0.001"),
        ("actor_rollout_ref.rollout.n=4", "rollout.n was 8, is 4"),
        ("tasks.custom.pass_mark=0.2", "pass_mark was 1.0, is 0.2"),
        ("tasks.custom.kwargs.api_key=x", "tasks.custom.kwargs was {}"),
    ],
)
def test_another_setting_is_refused_by_name_in_a_dry_run_too(golf, store, arguments, change, words):
    store()
    real, dry = (golf("train", *arguments, change, *flag, status=2).err for flag in ([], ["--dry-run"]))
    assert words in dry and dry.partition("golf: /")[2] == real.partition("golf: /")[2]
    assert "already reached" in golf("train", *arguments, change, "trainer.accept_changes=true", "--dry-run").out


def test_leaving_out_a_rate_that_was_given_is_a_change(golf, store, arguments):
    store(f"{LR}=1e-3")
    assert "optim.lr was 0.001" in golf("train", *arguments, status=2).err


def test_a_helper_counts_but_not_comments_speed_or_how_a_file_is_saved(golf, store, arguments, tmp_path):
    folder = store()
    (tmp_path / "helpers" / "marks.py").write_text("# A comment.\nMARK =  0.25\n")
    (tmp_path / "data.jsonl").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "data.jsonl").read_bytes())
    golf("train", *arguments, "tasks.custom.concurrency=2", "trainer.test_freq=1")
    (tmp_path / "helpers" / "marks.py").write_text("MARK = 0.75\n")
    assert "the source of your code" in golf("train", *arguments, status=2).err

    run = compose_run(arguments)
    folder.start(2, identity_of(make_plan(run, TaskSet(run.tasks, "custom", None))))
    assert not folder.best.exists()  # its score was the old reward's


def test_other_weights_in_the_same_folder_are_another_model(golf, store, arguments, tmp_path):
    own = f"actor_rollout_ref.model.path={tiny.save(tiny.tiny_model(), tmp_path / 'model')}"
    store(own)
    tiny.save(tiny.tiny_model(seed=1), tmp_path / "model")
    assert "the model's weights" in golf("train", *arguments, own, status=2).err


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_a_run_resumes_where_its_file_is_now_read_better(golf, store, arguments, monkeypatch, by_an_earlier_release):
    folder = store()
    facts = folder.manifest.read()["identity"] | {"training data": "5 prompts (with a repeated header)"}
    if by_an_earlier_release:
        facts = {key: facts[key] for key in manifest.ROWS}
    folder.manifest.update(identity=facts)
    assert "already reached" in golf("train", *arguments).err
    assert "optim.lr was" in golf("train", *arguments, f"{LR}=1", status=2).err

    monkeypatch.setattr(manifest, "_COPYING_SECONDS", 0)
    write_lines("data.jsonl", [{"prompt": "say g"}] * 4)
    error = golf("train", *arguments, status=2).err
    assert "training data was" in error and "run.json" not in error


def test_a_run_is_evaluated_from_any_folder_with_its_helpers_as_they_are_now(golf, store, tmp_path, monkeypatch):
    store()
    monkeypatch.chdir(tmp_path / "helpers")
    assert json.loads(golf("eval", "../run").out)["avg@1"] == 0.25
    (tmp_path / "helpers" / "marks.py").write_text("MARK = 0.625\n")
    again = golf("eval", "../run")
    assert json.loads(again.out)["avg@1"] == 0.625 and "4 of 4 problems are saved" in again.err


def test_an_endpoint_s_replies_are_reused_only_on_purpose(golf, server, tmp_path):
    write_lines("sums.jsonl", [{"question": "1 + 1?", "answer": 2}])
    write_lines("chat.jsonl", [{"prompt": "Hi", "response": "Hello"}])

    def scores(number, *reuse):
        server.reply = lambda prompt: (
            verdict_line(prompt, 1 + 9 * (number == 2)) if "Verdict" in prompt else rf"\boxed{{{number}}}"
        )
        evaluated = golf("eval", "endpoint", "--data", "sums.jsonl", *reuse[:1])
        judged = golf("score", "chat.jsonl", "task=wildchat", *reuse[1:])
        return json.loads(evaluated.out)["pass@1"], json.loads(judged.out)["score"]

    assert [scores(3), scores(2), scores(3, "--reuse", "tasks.judge.reuse=true")] == [(0, 0), (1, 1), (1, 1)]
    assert len(list(tmp_path.glob("outputs/eval/*/*.replaced-1.jsonl"))) == 1


def test_a_live_environment_has_one_fingerprint_in_every_process_until_it_changes():
    script = """
import pickle, sys, golf
from golf.core.user_code import pickle_by_value
from golf.run.fingerprints import of_objects
WORDS = {"sun", "rain", sys.argv[1]}
def helper(text): return any(word in text for word in WORDS)
class Mine(golf.SingleTurnEnv):
    def pose(self): return super().__repr__()
env = Mine([{"prompt": "Hi"}], lambda prompt, response, row: helper(response))
print(of_objects(pickle.loads(pickle_by_value(env))))
"""
    first, again, other = (
        subprocess.check_output(
            [sys.executable, "-c", script, word], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for word, seed in [("fog", "1"), ("fog", "2"), ("hail", "1")]
    )
    assert first == again != other
