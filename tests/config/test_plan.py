import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from golf.config.compose import compose_run
from golf.core.chat_template import ChatTemplate
from golf.core.errors import UserError
from golf.plan.plan import make_plan
from golf.sampling.local import load_model
from golf.tasks import rows
from golf.tasks.task_set import TaskSet
from tests.support.runs import ROOT, golf, write_lines


@pytest.fixture
def data(tmp_path):
    return write_lines(
        tmp_path / "my data, v2.jsonl", [{"question": "a " * count, "answer": "1"} for count in range(1, 8)]
    )


def plan(tiny_folder, data, *overrides):
    run = compose_run(
        ["hardware=cpu", f"actor_rollout_ref.model.path={tiny_folder}", f"data.train_files='{data}'", *overrides]
    )
    return make_plan(run, TaskSet(run.tasks, "math", load_model))


def test_each_epoch_deals_other_batches_whatever_step_the_run_resumed_from(tiny_folder, data):
    unbroken, resumed = (plan(tiny_folder, data, "trainer.total_epochs=2") for _ in range(2))
    batches = [unbroken.batch(step) for step in range(1, 7)]
    assert unbroken.total_steps == 6
    assert [resumed.batch(step) for step in (4, 5, 6)] == batches[3:] != batches[:3]
    assert len({problem.row.origin for batch in batches[:3] for problem in batch}) == 6


def test_over_long_prompts_follow_verl_s_settings(tiny_folder, data):
    limit = sorted(plan(tiny_folder, data).train.prompt_lengths)[4]
    short = [f"data.max_prompt_length={limit}", "data.filter_overlong_prompts=false"]
    filtered = plan(tiny_folder, data, short[0]).train
    assert (len(filtered.problems), filtered.overlong) == (5, 2)
    cut = plan(tiny_folder, data, *short, "data.truncation=left").train
    assert (len(cut.problems), cut.overlong, max(cut.prompt_lengths)) == (7, 2, limit)
    with pytest.raises(UserError, match="line 6: the prompt has"):
        plan(tiny_folder, data, *short)


def test_a_huge_prompt_is_never_tokenised(tiny_folder, data, monkeypatch):
    with data.open("a") as file:
        file.write(json.dumps({"question": "first " + "b " * 100_000, "answer": "1"}))
    monkeypatch.setattr(rows, "_ALWAYS_TOKENISED_CHARACTERS", 1000)
    render, sizes = ChatTemplate.render, []
    monkeypatch.setattr(
        ChatTemplate, "render", lambda *given, **options: sizes.append(len(text := render(*given, **options))) or text
    )
    assert plan(tiny_folder, data).train.overlong == 1
    strict = "data.filter_overlong_prompts=false"
    assert (
        plan(tiny_folder, data, strict, "data.truncation=right").train.problems[-1].messages[0]["content"][:5]
        == "first"
    )
    with pytest.raises(UserError, match=r"line 8: the prompt has 200,\d+ characters"):
        plan(tiny_folder, data, strict)
    assert max(sizes) < 100_000


def test_paths_and_columns_are_taken_as_they_are_written(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root, name = tmp_path / "${root}", "数学 (1), ${seed}.csv"
    root.mkdir()
    monkeypatch.setenv("PROJECT_ROOT", str(root))
    (tmp_path / name).write_text("Énoncé,answer\n" + "1 + 1?,2\n" * 4, encoding="utf-8")
    arguments = ["hardware=cpu", f"data.train_files={name}", "data.prompt_key=Énoncé"]
    run = compose_run([*arguments, f"actor_rollout_ref.model.path={tiny_folder}", "trainer.project_name=p${seed}"])
    assert len(make_plan(run, TaskSet(run.tasks, "math", load_model)).train.problems) == 4
    assert Path(run.config.trainer.default_local_dir).is_relative_to(root)
    assert run.config.trainer.project_name == f"p{run.config.seed}"
    with pytest.raises(UserError, match="Name a link to it"):
        compose_run([*arguments, f"actor_rollout_ref.model.path={root}"])


def test_a_bad_row_is_named_before_any_model_loads(tmp_path):
    data = write_lines(tmp_path / "bad.jsonl", [{"question": "1 + 1?", "answer": "2"}, {"question": "2 + 2?"}])
    done = golf("train", "hardware=cpu", f"data.train_files={data}", "actor_rollout_ref.model.path=absent", status=2)
    assert "bad.jsonl, line 2" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_key_that_only_verl_can_check_is_checked_in_a_dry_run(tiny_folder):
    arguments = [
        "hardware=cpu",
        f"actor_rollout_ref.model.path={tiny_folder}",
        "+actor_rollout_ref.rollout.temprature=1",
    ]
    assert "rollout.temperature" in golf("train", "--dry-run", *arguments, status=2).stderr


def test_the_launcher_honours_its_variables_and_a_dry_run_imports_no_trainer(tiny_folder, data, tmp_path):
    variables = {"MODEL_PATH": tiny_folder, "TRAIN_FILE": data, "TEST_FILE": data, "PROJECT_ROOT": tmp_path}
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPROFILEIMPORTTIME": 1}
    done = subprocess.run(
        ["bash", ROOT / "exp_scripts/critique_grpo_hybrid_math.sh", "hardware=cpu", "--dry-run", "seed=3"],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "training prompts    7" in done.stdout
    assert "validation prompts  7" in done.stdout
    assert f"{tmp_path}/GOLF/checkpoints/{tiny_folder.name}/golf/math_golf_my-data-v2_seed3" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hydra" in imported
    assert not imported & {"ray", "verl", "torch.nn"}
    assert not (tmp_path / "GOLF").exists()


@pytest.mark.parametrize(
    ("ending", "switch", "expected"),
    [
        ("{% if enable_thinking is false %}<think></think>{% endif %}", "false", "off (data."),
        ("{% if enable_thinking is false %}<think></think>{% endif %}", "true", "on (data."),
        ("<think>", "false", "on; the chat template has no switch"),
        ("", "true", "off; the chat template has no switch"),
    ],
)
def test_the_plan_says_whether_the_model_will_think(tiny_folder, data, ending, switch, expected):
    template = f"actor_rollout_ref.model.custom_chat_template='{{{{ messages[0].content }}}}{ending}'"
    described = plan(
        tiny_folder, data, template, f"data.apply_chat_template_kwargs.enable_thinking={switch}"
    ).describe()
    assert f"thinking            {expected}" in described
