"""The real workers' update against the same loss in plain Transformers, one row at a time."""

import json
import os
import subprocess
import sys

import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from golf.engine.reporting import skipped_updates
from golf.run.merging import load_fsdp_checkpoint
from tests.engine.gradient_probe import BOUND, CASES, MAX_TOKENS, PLAIN_CASES, TEMPERATURE, N, rows_by_group
from tests.support.runs import ROOT
from tests.support.tiny import save, tiny_model


def probe(model, folder, *overrides):
    command = [sys.executable, "-m", "tests.engine.gradient_probe", model, folder, *overrides]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return folder


@pytest.fixture(scope="module", params=[1, 2], ids=["1 rank", "2 ranks"])
def probed(request, tiny_folder, tmp_path_factory):
    return probe(tiny_folder, tmp_path_factory.mktemp("probe"), f"trainer.n_gpus_per_node={request.param}")


def log_probs(model, prompt, tokens):
    logits = model(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 : -1]
    return (logits / TEMPERATURE).log_softmax(-1)[range(len(tokens)), tokens]


def row_loss(model, old_model, row, case):
    new = log_probs(model, row.prompt, row.tokens)
    if row.loss == "likelihood":
        return -new.sum()
    if row.loss == "saturating":
        u = (new - log_probs(old_model, row.contexts["behaviour"], row.tokens) if row.contexts else new).exp()
        return -row.advantage * (u / (u + 0.1)).sum()
    old = log_probs(old_model, row.prompt, row.tokens)
    ratio = (new - old).exp()
    loss = torch.maximum(-row.advantage * ratio, -row.advantage * ratio.clamp(0.8, 1.2))
    loss = loss.clamp(max=-row.advantage * 10) if row.advantage < 0 else loss
    weight = (old - torch.tensor(row.log_probs)).exp().clamp(max=2) if case == "corrected" else 1
    return (loss * weight).sum()


def expected_weights(case, **shape):
    model, old_model = tiny_model(**shape), tiny_model(**shape).requires_grad_(False)
    model.get_input_embeddings().padding_idx = 0  # verl copies it from the tokenizer
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5 if case == "half_rate" else 1, weight_decay=0.01)
    groups = rows_by_group(case)
    for mini_batch in [groups[:1], groups[1:]] if case == "two_updates" else [groups]:
        rows = [row for group in mini_batch for row in group]
        if any(row.advantage for row in rows):
            optimizer.zero_grad()
            loss = sum(row.weight * row_loss(model, old_model, row, case) for row in rows)
            (loss / (len(mini_batch) * N * 2 * MAX_TOKENS)).backward()
            optimizer.step()
    return parameters_to_vector(model.parameters())


def assert_plain_update(probed, case, tolerance=1e-4, **shape):
    start, expected = parameters_to_vector(tiny_model(**shape).parameters()), expected_weights(case, **shape)
    found = parameters_to_vector(load_fsdp_checkpoint(probed / case).parameters())
    moved = (expected - start).norm()
    assert (moved == 0) == (case == "no_group")
    assert (found - expected).norm() <= tolerance * moved
    return (found - expected).norm() / moved


@pytest.mark.parametrize("case", [case for case in CASES if case != "not_finite"])
def test_the_update_is_that_of_the_plain_loss(probed, case):
    assert_plain_update(probed, case)


def test_fused_kernels_train_an_untied_head_that_is_sharded(tmp_path):
    shape = {"model_type": "qwen3", "tie_word_embeddings": False}
    kernels = ("speedups.shared_prefix=false", "actor_rollout_ref.model.use_fused_kernels=true")
    probe(save(tiny_model(**shape), tmp_path / "model"), tmp_path, "trainer.n_gpus_per_node=2", *kernels)
    for case in PLAIN_CASES:
        assert_plain_update(tmp_path, case, **shape)


def test_mixed_precision_keeps_the_gradient_within_bfloat16_s_rounding(tiny_folder, tmp_path):
    probe(tiny_folder, tmp_path, "precision=mixed")
    for case in ("tuned", "plain_small_budget"):
        assert assert_plain_update(tmp_path, case, tolerance=0.03) > 1e-4  # or it computed in float32


def test_the_teacher_is_an_average_of_the_policy_s_weights_and_leaves_them_alone(probed):
    start, trained, model = parameters_to_vector(tiny_model().parameters()), expected_weights("tuned"), tiny_model()
    row = rows_by_group("tuned")[0][0]
    for share, found in zip((0.25, 1.0), json.loads((probed / "teacher_and_policy.json").read_text()), strict=True):
        vector_to_parameters(start.lerp(trained, share), model.parameters())
        assert found == pytest.approx(log_probs(model, row.prompt, row.tokens).tolist(), abs=1e-3)


def test_the_token_budget_counts_padding(probed):
    shapes = [tuple(map(int, line.split())) for line in (probed / "plain_small_budget/passes").read_text().splitlines()]
    assert max(rows for rows, _ in shapes) > 1
    assert max(rows * width for rows, width in shapes) <= 40


def test_a_loss_that_is_not_finite_skips_the_update_and_says_why(probed):
    found = parameters_to_vector(load_fsdp_checkpoint(probed / "not_finite").parameters())
    assert torch.equal(found, parameters_to_vector(tiny_model().parameters()))
    skipped, taken = (json.loads((probed / case / "metrics.json").read_text()) for case in ("not_finite", "tuned"))
    assert list(skipped_updates(skipped)) == ["skipped 1 of the actor's updates, because the loss was not finite"]
    assert "because a reward was" in next(skipped_updates(skipped | {"critic/score/mean": float("inf")}))
    assert not list(skipped_updates(taken))


def test_a_step_beyond_its_bound_is_shrunk_along_its_way_until_it_is_within(probed):
    metrics = json.loads((probed / "bounded" / "metrics.json").read_text())
    start, whole, bounded = (
        parameters_to_vector(load_fsdp_checkpoint(probed / name).parameters()) for name in ("start", "tuned", "bounded")
    )
    assert 0 < metrics["actor/rate_share"] < 0.5 and BOUND / 100 < metrics["actor/step_kl"] <= BOUND
    torch.testing.assert_close(bounded, start.lerp(whole, metrics["actor/rate_share"]), atol=1e-6, rtol=0)
