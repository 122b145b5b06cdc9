"""`method=verl_grpo` against stock verl's advantages and loss under verl's own config, on the same rows."""

import contextlib

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector
from verl import DataProto
from verl.trainer.ppo.ray_trainer import compute_advantage
from verl.utils.config import omega_conf_to_dataclass
from verl.workers.config.optimizer import build_optimizer
from verl.workers.utils.losses import ppo_loss

from golf.config.compose import compose_run
from golf.config.legacy import A, R
from golf.config.rollouts import training_settings
from golf.engine.entries import Entry, padded, to_tensordict
from golf.engine.loss import mixed_loss
from golf.engine.update import Updater
from golf.method.records import Row
from golf.method.rollouts import Rollouts
from tests.support.stock_verl import stock_config
from tests.support.tiny import tiny_model

# Two updates of two prompts. The first has a group without advantage, and the second has no other.
SCORES = [[1, 0, 0, 0.25], [1, 1, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]]
SCRIPT = ["algorithm.adv_estimator=grpo", f"{R}.n=4", "data.train_batch_size=4", f"{A}.ppo_mini_batch_size=2"]
SCRIPT += [f"{A}.use_dynamic_bsz=true"]


def groups():
    rng = np.random.default_rng(0)
    return [
        [Row([1, 5 + number], rng.integers(16, size=rng.integers(1, 12)).tolist(), score) for score in scores]
        for number, scores in enumerate(SCORES)
    ]


def log_probs(model, row):
    """As verl's engines give them: for each token that of the next."""
    tokens = torch.tensor([*row.prompt, *row.tokens])
    return model(tokens[None]).logits[0].log_softmax(-1)[range(len(tokens)), tokens.roll(-1)]


class OneRank:
    """The model passes of one rank, with no Ray. The old policy is so far off that every clip applies."""

    def __init__(self, config, loss):
        self.model, self.old, self.loss = tiny_model(), tiny_model(seed=1, initializer_range=0.3), loss
        self.actor = omega_conf_to_dataclass(config.actor_rollout_ref.actor)
        self.optimizer = build_optimizer(self.model.parameters(), self.actor.optim)
        self.losses, self.gradients, self.dual_clipped = [], [], []

    def forward(self, entries, *_, **__):
        return [log_probs(self.old, one.row)[len(one.row.prompt) - 1 : -1].detach().numpy() for one in entries]

    def train(self, mini_batches, *_):
        for entries, settings in mini_batches:
            tokens = sum(len(entry.row.tokens) for entry in entries)
            data = to_tensordict(entries, settings | {"dp_size": 1, "batch_num_tokens": tokens}, False)
            rows = torch.nested.as_nested_tensor([log_probs(self.model, e.row) for e in entries], layout=torch.jagged)
            loss, metrics = self.loss(self.actor, {"log_probs": rows}, data)
            self.optimizer.zero_grad()
            loss.backward()
            self.losses.append(loss.item())
            self.gradients.append(parameters_to_vector(weight.grad for weight in self.model.parameters()))
            self.dual_clipped.append(metrics["actor/pg_clipfrac_lower"].aggregate())
            self.optimizer.step()
        return {}

    def end_step(self):
        pass


@pytest.fixture(scope="module")
def stock():
    config = stock_config(*SCRIPT)
    rank, algorithm = OneRank(config, ppo_loss), config.algorithm
    entries = [Entry.of(row, number) for number, rows in enumerate(groups()) for row in rows]
    mask = padded([entry.columns["response_mask"] for entry in entries])
    rewards = torch.zeros(mask.shape)
    rewards[range(len(entries)), mask.sum(-1) - 1] = torch.tensor([float(entry.row.score) for entry in entries])
    uids = np.array([entry.group for entry in entries], dtype=object)
    batch = DataProto.from_dict({"token_level_rewards": rewards, "response_mask": mask}, {"uid": uids})
    batch = compute_advantage(batch, "grpo", norm_adv_by_std_in_grpo=algorithm.norm_adv_by_std_in_grpo)
    for entry, advantages, old in zip(entries, batch.batch["advantages"], rank.forward(entries), strict=True):
        entry.columns |= {"advantages": advantages[: len(old)].numpy(), "old_log_probs": old}
    rank.train([(entries[start : start + 8], {"global_batch_size": 8}) for start in (0, 8)])
    assert rank.dual_clipped[0] > 0
    return rank


def ours(method):
    run = compose_run(["hardware=cpu", f"method={method}", *SCRIPT, "speedups.reuse_log_probs=false"])
    rank = OneRank(run.config, lambda actor, output, data: mixed_loss(actor, run.algorithm, output, data))
    rollouts = Rollouts(None, None, None, None, training_settings(run.config, 1), 0)
    entries = [Entry.of(row, at) for at, rows in enumerate(groups()) for row in rollouts.with_advantages(rows)]
    updater = Updater(run.config, run.algorithm.trained_rounds, rank, None, None, lambda _: contextlib.nullcontext())
    updater.update(entries, 1)
    return rank


def test_the_loss_the_gradient_and_the_optimiser_are_stock_verl_s(stock):
    found = ours("verl_grpo")
    assert found.losses == pytest.approx(stock.losses, rel=1e-5) and len(stock.losses) == 2
    for gradient, expected in zip(found.gradients, stock.gradients, strict=True):
        assert (gradient - expected).norm() <= 1e-5 * expected.norm()
    assert found.optimizer.defaults == stock.optimizer.defaults
    assert found.actor.optim.clip_grad == stock.actor.optim.clip_grad


def test_our_own_grpo_is_not(stock):
    (gradient,) = ours("grpo").gradients
    assert (gradient - stock.gradients[0]).norm() > 0.1 * stock.gradients[0].norm()
