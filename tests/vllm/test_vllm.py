"""Opt-in tests with the real vLLM and no GPU. docs/architecture.md says how to set them up."""

import json
from itertools import pairwise

import pytest
import torch
from transformers import AutoModelForCausalLM

from golf.core.chat_format import ChatFormat
from tests.support import tiny
from tests.support.runs import read_lines, write_lines
from tests.vllm.conftest import run_python

R = "actor_rollout_ref.rollout"
ENVIRONMENT = """
import golf

class Talk(golf.MultiStepEnv):
    max_steps = 2

    def get_rubric(self):
        return [lambda completions, **_: [(float(len(episode) == 3), "be brief") for episode in completions]]

    def is_completed(self, messages):
        return False

    def env_response(self, messages):
        return {"role": "user", "content": "say g"}
"""


def test_the_official_vllm_accepts_every_recipe(tmp_path):
    model = tiny.tiny_model("qwen3", max_position_embeddings=40960, num_attention_heads=8, num_key_value_heads=4)
    assert run_python("-m", "tests.vllm.check_recipes", tiny.save(model, tmp_path)).count(": accepted") == 10


@pytest.fixture
def train(tiny_folder, cpu_build, tmp_path):
    (tmp_path / "reward.py").write_text(
        "def reward(prompt, response, row):\n    return len(response) % 3 == 0, 'say a'\n"
    )

    def run(rows, *overrides, method=("method.injection=always",)):
        run_python(
            *("-m", "golf", "train", "hardware=cpu", "precision=float32"),
            f"data.train_files={write_lines(tmp_path / 'data.jsonl', rows)}",
            *(f"data.train_batch_size={len(rows) // 2}", "data.shuffle=false", *method),
            *("data.max_prompt_length=96", "data.max_response_length=32", f"trainer.default_local_dir={tmp_path}/run"),
            *(f"actor_rollout_ref.model.path={tiny_folder}", "actor_rollout_ref.actor.optim.lr=1e-2"),
            *(f"{R}.name=vllm", f"{R}.dtype=float32", f"{R}.enforce_eager=true"),
            *(f"{R}.max_model_len=128", f"{R}.max_num_seqs=16"),
            f"{R}.max_num_batched_tokens=2048",  # the CPU build fails if it has to chunk a seeded request's prefill
            *(f"+{R}.enable_sleep_mode=false", f"{R}.checkpoint_engine.update_weights_bucket_megabytes=64"),
            f"+{R}.engine_kwargs.vllm.worker_cls=tests.vllm.cpu_worker.SyncableWorker",
            f"+{R}.engine_kwargs.vllm.kv_cache_memory_bytes=300000000",
            *overrides,
            paths=[cpu_build],
            VLLM_CPU_OMP_THREADS_BIND="nobind",
            OMP_NUM_THREADS="1",
        )
        steps = read_lines(tmp_path / "run" / "metrics.jsonl")
        assert len(steps) == 2
        # vLLM starts from dummy weights, so only a working sync makes it agree with the trainer.
        assert all(step["actor/grad_norm"] and abs(step["rollout_corr/kl"]) < 1e-4 for step in steps)
        return read_lines(tmp_path / "run/groups/step_1.jsonl")

    return run


def test_vllm_s_scores_choose_the_likeliest_scaffold(train, tiny_folder, tmp_path):
    rows = [{"prompt": "say" + " b" * count} for count in range(8)]
    groups = train(rows, f"task={tmp_path}/reward.py:reward", "method.selection=likeliest")
    model, chat = AutoModelForCausalLM.from_pretrained(tiny_folder), ChatFormat.load(str(tiny_folder))

    def likelihood(prompt, answer):
        prompt, tokens = chat.prompt_tokens(prompt), chat.text_tokens(answer["text"])
        log_probs = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        return log_probs[range(len(tokens)), tokens].sum().item() / max(1, len(tokens))

    choices = 0
    for group in (group for group in groups if group["scaffolds"]):
        usable = [answer for answer in group["refinements"] if answer["passed"] and "rejected" not in answer]
        best = max(likelihood(group["prompt"], answer) for answer in usable)
        assert likelihood(group["prompt"], group["scaffolds"][0]) == pytest.approx(best, abs=1e-4)
        choices += len(usable) > 1
    assert choices


def test_a_repair_keeps_its_tokens_and_never_draws_a_banned_one(train, tmp_path):
    (tmp_path / "second.py").write_text(
        "def reward(prompt, response, row):\n"
        "    first, *rest = response.split() or ['']\n"
        "    right = rest[:1] == ['g']\n"
        "    return {'score': right + len(rest) / 100, 'fault_at': None if right else len(first) + 1}\n"
    )
    rows = [{"prompt": "say" + " b" * count} for count in range(8)]
    groups = train(rows, f"task={tmp_path}/second.py:reward", method=["method=golf_plus", "method.max_repairs=12"])
    chains = [[group["attempts"][0], *group.get("repairs", ())] for group in groups]
    pairs = [(before, after) for chain in chains for before, after in pairwise(chain) if after["kept"]]
    assert len(pairs) > 8 and all(
        before["text"][: after["kept"]] == after["text"][: after["kept"]] for before, after in pairs
    )
    for chain in chains:
        ends = [(one["text"].split() + ["<end>"] * 2)[:2] for one in chain]
        starts = [
            " ".join(words)
            for words, one in zip(ends, chain, strict=True)
            if one["tokens"] == len(one["text"].split()) + (one["stop"] == "finished") and one.get("kept", 1)
        ]
        assert len(starts) == len(set(starts))


def test_every_task_and_an_environment_train_together(train, tiny_folder, tmp_path):
    (tmp_path / "talk.py").write_text(ENVIRONMENT)
    tests = json.dumps({"inputs": ["1"], "outputs": ["1"], "testtype": "stdin"})
    rule = {"instruction_id_list": ["keywords:existence"], "kwargs": [{"keywords": ["secret"]}]}
    rows = {
        "math": {"prompt": "1/2 + 1/3?", "answer": "5/6"},
        "if": {"prompt": "say secret", **rule},
        "code": {"prompt": "Echo.", "reward_model": {"ground_truth": tests}},
        "wildchat": {"prompt": "say h"},
        "bleu": {"prompt": "say a b c", "reward_model": {"ground_truth": "a b c d"}},
        "custom": {"prompt": "say a"},
    }
    episodes = [{"data_source": "talk", "prompt": "say" + " c" * count} for count in range(3)]
    groups = train(
        2 * [*({"data_source": f"my_{task}", **row} for task, row in rows.items()), *episodes],
        *(f"env={tmp_path}/talk.py:Talk", f"tasks.custom.function={tmp_path}/reward.py:reward"),
        *(f"tasks.sources.my_{task}={task}" for task in rows),
        f"tasks.judge.local_model={tiny_folder}",
    )
    assert [group["data_source"] for group in groups] == [*(f"my_{task}" for task in rows), *["talk"] * 3]
    assert all(attempt["score"] is not None for group in groups for attempt in group["attempts"])
    injected = [group["refinements"][one["refinement"]] for group in groups[-3:] for one in group["scaffolds"]]
    assert [len(episode["messages"]) for episode in injected if len(episode["messages"]) == 3]
