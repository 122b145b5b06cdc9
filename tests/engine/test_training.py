"""Whole runs of `golf train` on a tiny model."""

import json
import os
import re
import shutil

import pytest
import torch
import yaml
from torch.nn.utils import parameters_to_vector
from transformers import AutoModelForCausalLM, AutoTokenizer

from golf.cli import main
from tests.engine import networks
from tests.engine.faults import Fault, train_with
from tests.report.browser import opened
from tests.support.runs import ROOT, assert_same_run, golf, groups, read_lines, weights, write_lines
from tests.support.secret import QUESTION, for_golf_plus

A = "actor_rollout_ref.actor"
VERL_PLUGIN = """
from verl.trainer.ppo import core_algos

@core_algos.register_adv_est("mine")
def estimator(response_mask, **_):
    return 7.0 * response_mask, 7.0 * response_mask

@core_algos.register_policy_loss("mine")
def loss(log_prob, advantages, **_):
    return -(log_prob * advantages).sum(), {"actor/mine": 1}
"""


def train(folder, *overrides, **options):
    done = golf("train", *overrides, f"trainer.default_local_dir={folder}", **options)
    return done, [line for line in read_lines(folder / "metrics.jsonl") if line["step"]]


@pytest.fixture(scope="module")
def watched_run(secret_task, tmp_path_factory):
    """Where it can, it runs on a machine that has a second interface, and also gives what that machine saw."""
    folder, overrides = tmp_path_factory.mktemp("golf"), [*secret_task, "trainer.logger=[console,tensorboard]"]
    if not networks.available():
        return (folder, *train(folder, *overrides)), None
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_SOCKET_IFNAME")}
    with networks.two_machines() as (machine, _), machine.watching_listeners() as listeners:
        run = train(folder, *overrides, prefix=machine.prefix, env=environment)
        return (folder, *run), (listeners, machine.calls_out())


@pytest.fixture(scope="module")
def golf_run(watched_run):
    return watched_run[0]


def test_a_run_listens_on_loopback_only_and_calls_nobody(watched_run):
    if watched_run[1] is None:
        pytest.skip("network namespaces need Linux and root")
    listeners, calls_out = watched_run[1]
    assert len(listeners) > 5
    assert [(address, port) for address, port in listeners if not address.is_loopback] == []
    assert calls_out == 0


def test_golf_learns_where_grpo_gets_no_reward(golf_run, secret_task, tmp_path):
    _, _, steps = golf_run
    assert (steps[0]["golf/attempt_reward"], steps[0]["golf/injected"], steps[0]["golf/rescued_share"]) == (0, 2, 1)
    assert steps[-1]["golf/attempt_reward"] > 0.7

    _, steps = train(tmp_path, *secret_task, "method=grpo")
    assert {(step["golf/attempt_reward"], step["golf/optimizer_steps"], step["golf/rollouts"]) for step in steps} == {
        (0, 0, 16)
    }
    assert torch.equal(weights(tmp_path, 3), weights(tmp_path, 24))


def test_the_example_algorithm_learns_with_its_own_loss_on_ray_workers(secret_task, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"algorithm: {ROOT}/examples/own_algorithm.py:ImitateFixes\nfocus: 0.5\n")
    (tmp_path / "my_verl_plugin.py").write_text(VERL_PLUGIN)
    _, steps = train(
        tmp_path / "run",
        *(*secret_task, f"method={tmp_path}/mine.yaml", "actor_rollout_ref.rollout.agent.num_workers=1"),
        *("algorithm.adv_estimator=mine", f"{A}.policy_loss.loss_mode=mine", "speedups.overlap_rounds=false"),
        env=os.environ | {"VERL_USE_EXTERNAL_MODULES": "my_verl_plugin", "PYTHONPATH": f"{ROOT}:{tmp_path}"},
    )
    assert (steps[0]["golf/attempt_reward"], steps[0]["golf/rollouts"]) == (0, 32)
    assert steps[0]["actor/loss/focal"] > 0
    assert (steps[0]["critic/advantages/mean"], steps[0]["actor/mine"]) == (7, 1)
    assert steps[-1]["golf/attempt_reward"] > 0.7


def test_a_sweep_of_golf_plus_learns_by_repair_resumes_and_reports_each_try(secret_task, tmp_path):
    sweep = ["train", "--multirun", *for_golf_plus(secret_task), f"trainer.default_local_dir={tmp_path}"]
    golf(*sweep, "precision=mixed,float32", "trainer.total_training_steps=6")
    done = golf(*sweep, "precision=mixed,float32", "trainer.total_training_steps=12")
    assert done.stderr.count("resuming from") == 2
    titles, *rows, _, report = done.stdout.splitlines()
    assert (titles.split()[:2], report) == (["precision", "validation"], str(tmp_path / "report.html"))
    assert [row.split()[:3] for row in rows] == [["mixed", "0", "→"], ["float32", "0", "→"]]
    _, *steps = read_lines(tmp_path / "precision-mixed/metrics.jsonl")
    assert (steps[0]["golf/attempt_reward"], steps[0]["golf/injected"], steps[0]["golf/repaired"]) == (0, 2, 2)
    assert steps[0]["golf/rollouts"] == 2 + steps[0]["golf/repairs"]
    assert steps[-1]["golf/val_reward"] > 0.7

    with opened(tmp_path) as page:
        assert page.texts("#runs td:last-child") == ["mixed", "float32"]
        assert all("in 12 steps" in summary for summary in page.texts("#summaries .card"))
        assert page.texts(".column:first-child .fault") == ["a"]
        assert "g c e b".startswith(page.texts(".kept")[-1]) and page.texts(".new")
        (row,) = page.texts(".row")
        assert re.fullmatch(r"Repair #\d+imitationaccepted by the grader · weight 1 · 5 tokens", row)


@pytest.mark.parametrize(("method", "trains"), [("golf", "refinement"), ("golf_plus", "repair"), ("grpo", "nothing")])
def test_a_preview_shows_what_would_be_trained_and_writes_nothing(secret_task, tmp_path, capsys, method, trains):
    task = for_golf_plus(secret_task) if method == "golf_plus" else [*secret_task, f"method={method}"]
    assert main(["train", "--preview", *task, f"trainer.default_local_dir={tmp_path / 'run'}"]) == 0
    shown = capsys.readouterr().out
    assert "attempt 1 (failed, 0): [fault]a\n      feedback: secret is g c e b" in shown
    assert f"  trains {trains}" in shown and not (tmp_path / "run").exists()
    assert ("Nothing was sampled with feedback" if method == "grpo" else "Feedback rescues more all-fail") in shown


def test_a_probe_runs_any_algorithm(secret_task, tmp_path, capsys):
    settings = dict(one.split("=", 1) for one in secret_task)
    probe = ["probe", settings["actor_rollout_ref.model.path"], f"task={settings['task']}", "--max-tokens=8"]
    probe += ["method=golf_plus", "method.max_repairs=40", "method.accept_copies=true", f"--output-dir={tmp_path}"]
    assert main([*probe, "--data", settings["data.train_files"]]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["all_fail_groups"], found["rescued_by_refinement"], found["rescued_by_second_try"]) == (6, 6, 0)
    for record in read_lines(found["files"][0])[1:]:
        assert len(record["second_try"]) == len(record["repairs"])


def test_a_report_of_golf_says_what_the_run_bought_and_where_each_row_came_from(golf_run):
    folder, done, _ = golf_run
    with opened(folder) as page:
        summary = page.texts("#summaries dd")
        assert summary[0].startswith("validation reward 0 → ") and "the change is" in summary[0]
        assert all(line in done.stderr for line in summary)
        assert any(re.match(r"Refinement #\dsaturatingaccepted by the grader", row) for row in page.texts(".row"))


def test_sdpo_scores_its_rows_under_the_live_critique_and_saves_its_teacher(secret_task, tmp_path):
    task = [override for override in secret_task if not override.startswith("method.")]
    run = [*task, "method=sdpo", "trainer.max_rollouts=17"]  # which the second step passes
    _, steps = train(tmp_path, *run)
    assert len(steps) == 2 and "Raise trainer.max_rollouts" in train(tmp_path, *run)[0].stderr
    for step in steps:
        assert (step["golf/attempt_reward"], step["golf/rollouts"]) == (0, 16)
        assert step["actor/grad_norm"] > 0
        assert step["golf/tokens"] == 2 * step["golf/generated_tokens"]
    assert (tmp_path / "global_step_2" / "teacher_rank_0.pt").exists()


def test_golf_lean_stops_refining_once_attempts_pass_and_resumes_paused(secret_task, tmp_path):
    unbroken, resumed = tmp_path / "unbroken", tmp_path / "resumed"
    lean = [*secret_task, "method=golf_lean", "trainer.save_freq=1"]
    _, steps = train(unbroken, *lean)
    rewards = [step["golf/attempt_reward"] for step in steps]
    paused = [any(rewards[max(0, index - 2) : index]) for index in range(len(steps))]  # by the last 32 attempts
    all_failed = [round(2 * step["golf/all_fail_share"]) for step in steps]
    assert [step["golf/refined_groups"] for step in steps] == [
        0 if pause else count for pause, count in zip(paused, all_failed, strict=True)
    ]
    assert rewards[0] == 0 and rewards[-1] > 0.7
    assert [len(groups(unbroken, step)[0]["attempts"]) for step in (1, 2, 3, 4)] == [2, 4, 8, 8]

    saved = next(index for index, count in enumerate(all_failed) if count and paused[index])
    shutil.copytree(unbroken, resumed)
    (resumed / "latest_checkpointed_iteration.txt").write_text(str(saved))
    train(resumed, *lean)
    assert_same_run(resumed, unbroken, len(steps))


def test_sampler_and_trainer_agree_after_every_update(golf_run):
    drifts = [step["rollout_corr/kl"] for step in golf_run[2] if step["golf/optimizer_steps"]]
    assert len(drifts) > 3
    assert max(map(abs, drifts)) < 1e-4


def test_what_the_user_sees(golf_run):
    folder, done, steps = golf_run
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["step"] * 25
    assert len([line for line in done.stderr.splitlines() if not line.startswith(("unlike verl", " " * 20))]) < 30
    assert [step["step"] for step in steps] == list(range(1, 25))
    expected = {
        "critic/score/mean",
        "response_length/mean",
        "actor/entropy",
        "actor/lr",
        "timing_s/gen",
        "perf/throughput",
    }
    assert all(expected <= step.keys() for step in steps)
    assert {"val-core/one/reward/mean@1", "val-core/two/reward/mean@1"} <= steps[-1].keys()
    assert groups(folder, 1)[0]["scaffolds"][0]["text"] == "g c e b"
    assert list((folder / "tensorboard").iterdir())
    assert (folder / "report.html").exists()


def test_the_best_checkpoint_merges_loads_and_answers(golf_run):
    folder, _, steps = golf_run
    best = max((step for step in steps if "golf/val_reward" in step), key=lambda step: step["golf/val_reward"])
    assert json.loads((folder / "best" / "best.json").read_text())["step"] == best["step"]
    merged, last = golf("merge", folder, "best", "24").stdout.split()
    model, tokenizer = AutoModelForCausalLM.from_pretrained(merged), AutoTokenizer.from_pretrained(merged)
    assert torch.equal(parameters_to_vector(model.parameters()), weights(folder, best["step"]))
    prompt = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True, return_tensors="pt")
    assert tokenizer.decode(model.generate(**prompt, max_new_tokens=5)[0]).endswith("g c e b <end>")
    assert last == str(folder / "merged_hf_model" / "global_step_24")


def test_a_run_that_is_broken_again_and_again_matches_the_unbroken_one(golf_run, secret_task, tmp_path):
    """scripts/inject_faults.py tries many more points."""
    unbroken, folder, task = golf_run[0], tmp_path / "run", [*secret_task, "trainer.total_training_steps=9"]
    shutil.copytree(unbroken, folder)
    (folder / "latest_checkpointed_iteration.txt").write_text("6")
    os.truncate(folder / "global_step_6/actor/optim_world_size_1_rank_0.pt", 1000)
    assert (
        "was Golf, is Grpo"
        in golf("train", *task, "method=grpo", f"trainer.default_local_dir={folder}", status=2).stderr
    )

    done = train_with(Fault("kill driver", "rename global_step_6.partial/checksums.json.partial"), folder, *task)
    assert "global_step_6 is damaged" in done.stderr
    assert done.stdout.startswith("step 4/9")  # which begins an epoch

    done = train_with(Fault("ctrl-c", "updating", after_steps=1), folder, *task)
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["4/9", "5/9"]

    done = train_with(Fault("kill worker", "sampling and grading, 1/2 groups", after_steps=2), folder, *task)
    assert done.stdout.startswith("step 6/9")
    assert all(words in done.stderr for words in ("rank 0 died", "SYSTEM_ERROR", "Step 6 is saved"))

    train(folder, *task, "trainer.test_freq=-1")
    assert_same_run(folder, unbroken, 9)


def test_the_speed_ups_change_neither_samples_nor_weights(tiny_folder, tmp_path):
    """Two ranks with a replica each and no speed-ups, against one rank with all of them."""
    (tmp_path / "reward.py").write_text(
        "def reward(prompt, response, row):\n"
        "    return None if 'h h' in response else float(row['easy'] or response.count('a') > 1), 'say a'\n"
    )
    data = write_lines(
        tmp_path / "data.jsonl", [{"prompt": "say" + " b" * count, "easy": count % 3 == 0} for count in range(12)]
    )
    common = [
        *("hardware=cpu", f"task={tmp_path}/reward.py:reward", f"data.train_files={data}", "data.train_batch_size=4"),
        *("data.max_response_length=8", f"actor_rollout_ref.model.path={tiny_folder}", "method.injection=always"),
        *(f"{A}.ppo_mini_batch_size=2", f"{A}.loss_agg_mode=token-mean", f"{A}.optim.lr=1e-4"),
        f"+{A}.optim.override_optimizer_config={{eps:1e-3}}",  # or Adam would magnify rounding in gradients near zero
    ]
    speedups = yaml.safe_load((ROOT / "golf/config/train.yaml").read_text())["speedups"]
    plain = ["trainer.n_gpus_per_node=2", "actor_rollout_ref.rollout.tensor_model_parallel_size=1"]
    plain.append("actor_rollout_ref.rollout.agent.num_workers=1")
    plain += ["actor_rollout_ref.model.use_fused_kernels=true", *(f"speedups.{name}=false" for name in speedups)]
    (_, fast), (_, slow) = train(tmp_path / "fast", *common), train(tmp_path / "slow", *common, *plain)
    for saved in ("golf/rollouts", "golf/trained_rows"):
        assert sum(step[saved] for step in fast) < sum(step[saved] for step in slow)
    assert [step["actor/grad_norm"] for step in fast] == pytest.approx(
        [step["actor/grad_norm"] for step in slow], rel=1e-4
    )
    assert [group["attempts"] for group in groups(tmp_path / "fast", 3)] == [
        group["attempts"] for group in groups(tmp_path / "slow", 3)
    ]
    torch.testing.assert_close(weights(tmp_path / "fast", 3), weights(tmp_path / "slow", 3), atol=1e-6, rtol=0)


def test_lora_trains_with_kl_reaches_the_sampler_and_merges(secret_task, tmp_path):
    lora = [
        "actor_rollout_ref.model.lora_rank=4",
        f"{A}.use_kl_loss=true",
        f"{A}.optim.lr=1e-2",
        "trainer.total_training_steps=6",
    ]
    _, steps = train(tmp_path, *secret_task, *lora)
    assert all(step["golf/trained_rows"] == step["golf/rollouts"] for step in steps)  # KL has a gradient on every row
    assert steps[0]["actor/kl_loss"] < 1e-8 < steps[-1]["actor/kl_loss"]
    assert max(abs(step["rollout_corr/kl"]) for step in steps) < 1e-4

    from peft import LoraConfig, get_peft_model

    base = AutoModelForCausalLM.from_pretrained(
        yaml.safe_load((tmp_path / "config.yaml").read_text())["actor_rollout_ref"]["model"]["path"]
    )
    tokens = torch.tensor([[1, 2, 14, 15, 0, 3]])
    before = base(tokens).logits
    trained = get_peft_model(base, LoraConfig(r=4, lora_alpha=16, target_modules="all-linear"))
    trained.load_state_dict(torch.load(tmp_path / "global_step_6/actor/model_world_size_1_rank_0.pt"))
    merged = AutoModelForCausalLM.from_pretrained(golf("merge", tmp_path).stdout.strip())(tokens).logits
    torch.testing.assert_close(merged, trained(tokens).logits, atol=1e-4, rtol=0)
    assert not torch.allclose(merged, before, atol=1e-2)


def test_ppo_trains_verl_s_critic_with_kl_in_the_reward(secret_task, tmp_path):
    ppo = ["method=grpo", "algorithm.adv_estimator=gae", "algorithm.use_kl_in_reward=true", "critic.optim.lr=1e-4"]
    ppo.append(f"{A}.optim.lr=1e-6")  # so that the critic's target stays still
    _, steps = train(tmp_path, *secret_task, *ppo, "trainer.total_training_steps=12", "trainer.critic_warmup=2")
    assert [step["golf/optimizer_steps"] for step in steps[:2]] == [0, 1]
    value_losses = [step["critic/vf_loss"] for step in steps]
    assert min(value_losses[6:]) < value_losses[0] / 2  # the least, since a rare token makes a spike
    assert steps[-1]["actor/reward_kl_penalty"] != 0
    assert (tmp_path / "global_step_12" / "critic").is_dir()


def test_a_run_of_mixed_tasks_whose_grader_goes_down_saves_and_stops(tiny_folder, tmp_path):
    (tmp_path / "reward.py").write_text("def reward(prompt, response, row):\n    raise ConnectionError('no route')\n")
    rule = {"instruction_id_list": ["keywords:existence"], "kwargs": [{"keywords": ["secret"]}]}
    tests = json.dumps({"inputs": ["1"], "outputs": ["1"], "testtype": "stdin"})
    rows = [
        {"data_source": "math", "prompt": "1/2 + 1/3?", "answer": "\\frac{5}{6}"},
        {"data_source": "ifeval", "prompt": "say secret", **rule},
        {"data_source": "code", "prompt": "Echo.", "reward_model": {"ground_truth": tests}},
        *[{"data_source": "mine", "prompt": "say a"}] * 5,
    ]
    done, steps = train(
        tmp_path / "run",
        *(
            "hardware=cpu",
            f"task={tmp_path}/reward.py:reward",
            "tasks.custom.data_sources=[mine]",
            "data.shuffle=false",
        ),
        *(f"data.train_files={write_lines(tmp_path / 'data.jsonl', rows)}", "data.train_batch_size=4"),
        *("data.max_response_length=16", f"actor_rollout_ref.model.path={tiny_folder}"),
        status=1,
    )
    assert [group["data_source"] for group in groups(tmp_path / "run", 1)] == ["math", "ifeval", "code", "mine"]
    assert [(step["golf/grader_failures"], step["actor/grad_norm"] > 0) for step in steps] == [(8, True)]
    assert "8 answers got no verdict, one of them because: reward.py:reward raised ConnectionError" in done.stderr
    assert "Step 1 is saved" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "run" / "latest_checkpointed_iteration.txt").read_text() == "1"
