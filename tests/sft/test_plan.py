"""The config and the rows of `golf sft`, with no training."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from golf.cli import main
from golf.config.compose import compose_run
from golf.core.chat_format import ChatFormat
from golf.plan.plan import make_plan
from golf.tasks.task_set import TaskSet
from tests.sft.support import plan_of, rows_of
from tests.support import tiny
from tests.support.runs import ROOT, write_lines

END = 0


def test_each_reference_is_a_row_under_the_prompt_that_golf_train_uses(arguments, references):
    run = compose_run(["task=bleu", *arguments])
    plan = make_plan(run, TaskSet(run.tasks, "bleu", None))
    expected = [
        (plan.chat.prompt_tokens(problem.messages), [*plan.chat.text_tokens(answer), END])
        for problem, answers in zip(plan.train.problems, references.values(), strict=True)
        for answer in answers
    ]
    assert [(list(row.prompt), list(row.tokens)) for row in rows_of(plan_of(*arguments))] == expected


@pytest.mark.parametrize("limit", ["data.max_length=8", "data.max_response_length=2"])
def test_a_cut_answer_has_no_end_token(arguments, limit):
    cut, whole = rows_of(plan_of(*arguments, limit))[:2]
    assert (len(cut.tokens), END in cut.tokens, whole.tokens[-1]) == (2, False, END)


def test_long_prompts_are_left_out_and_spelt_out_tokens_stay_text(arguments, tmp_path, capsys):
    rows = [{"prompt": "say " * 40, "reference": "a"}, {"prompt": "say", "reference": "a <end> <user> b"}]
    settings = [*arguments, f"data.train_files={write_lines(tmp_path / 'd.jsonl', rows)}", "data.train_batch_size=1"]
    assert main(["sft", *settings, "data.max_length=30", "--dry-run"]) == 0
    assert "1 of 2 prompts are over 29 tokens" in capsys.readouterr().err
    (row,) = rows_of(plan_of(*settings, "data.max_length=30"))
    assert [token for token in row.tokens if token < len(tiny.SPECIAL)] == [END]


def test_an_answer_ends_with_a_token_that_stops_sampling():
    tokenizer = tiny.tiny_tokenizer()
    tokenizer.chat_template = tiny.TEMPLATE.replace("<end>", "<system>")
    closer = tokenizer.convert_tokens_to_ids("<system>")
    assert ChatFormat(tokenizer, [END, closer]).end_of_turn() == closer
    assert ChatFormat(tokenizer, [END]).end_of_turn() == END  # a base model


def test_a_conversation_trains_every_turn_and_the_plan_counts_them(arguments, tmp_path, capsys):
    said = [{"from": who, "value": text} for who, text in zip(["human", "gpt"] * 2, "abcd", strict=True)]
    file = write_lines(tmp_path / "d.jsonl", [{"conversations": said, "source": "e"}])
    assert main(["sft", *arguments, f"data.train_files={file}", "data.train_batch_size=1", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert "2 turns of 4 tokens to learn" in printed and "unused input        source\n" in printed


def test_gpus_get_bleuberis_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJECT_ROOT", str(tmp_path))
    run = compose_run(["method=sft", "hardware=gpu", "trainer.n_gpus_per_node=8"])
    config, actor = run.config, run.config.actor_rollout_ref.actor
    assert (actor.optim.lr, actor.optim.clip_grad, actor.optim.lr_warmup_steps_ratio) == (5e-6, 0.2, 0.05)
    assert (config.data.train_batch_size, config.method.max_length, config.seed) == (256, 1024, 42)
    assert (actor.ppo_mini_batch_size, actor.use_kl_loss) == (256, False)
    assert run.recipe_files == compose_run(["task=bleu", "hardware=gpu"]).recipe_files


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("optim.lrr=1", "optim.lr?"),
        ("task=math", "data of task=bleu"),
        ("data.train_batch_size=0", "above 0"),
        ("data.train_batch_size=13", "more than the 12 training"),
        ("data.max_length=7 data.truncation=error", "train.jsonl, line 1: an answer does not fit"),
        ("data.max_token_len_per_gpu=10", "at least data.max_length"),
        ("data.train_files=starter:math/train", "no reference answers"),
        ("tasks.reference.ref_models=[other]", "no reference from other"),
        ("trainer.logger=nothing", "no backend nothing"),
    ],
)
def test_a_mistake_is_named(arguments, setting, message, capsys):
    assert main(["sft", *arguments, *setting.split(), "--dry-run"]) == 2
    assert message in capsys.readouterr().err


def test_an_unread_setting_says_so(arguments, capsys):
    assert main(["sft", *arguments, "data.num_workers=2", "tasks.reference.bleu.order=2", "--dry-run"]) == 0
    assert "no effect on this run: data.num_workers, tasks.reference.bleu.order" in capsys.readouterr().err


def test_the_launcher_passes_its_variables_on(model, tmp_path):
    data = str(write_lines(tmp_path / "my data, 1.jsonl", [{"prompt": "say a", "references": ["a", "b"]}]))
    variables = {"MODEL_PATH": str(model), "TRAIN_FILE": data, "TEST_FILE": data, "WANDB_MODE": "offline"}
    variables |= {"PROJECT_ROOT": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", ROOT / "exp_scripts/bleuberi_sft.sh", "hardware=cpu", "data.train_batch_size=2", "--dry-run"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    assert done.stdout.count("2 references") == 2
    assert f"{tmp_path}/GOLF/checkpoints/tiny/golf/sft_my-data-1_seed0" in done.stdout
