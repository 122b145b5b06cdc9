"""SDPO, on scripted answers."""

import asyncio
from dataclasses import replace

import torch

from golf.compute.losses import LOSSES, LossInputs
from golf.core.types import DataRow, Problem, Sampling, Verdict
from golf.method.algorithm import run_group
from golf.method.algorithms import Sdpo
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.tasks.base import Task
from tests.method.test_group import CHAT
from tests.method.test_presets import Counting


class Secret(Task):
    async def grade(self, problem, samples):
        right = [sample.text == problem.ground_truth for sample in samples]
        return [Verdict(float(one), one, f"secret is {problem.ground_truth}") for one in right]


def run(algorithm, answers, secret="c", prompt="say a b c d e"):
    problem = Problem("test", "test", [{"role": "user", "content": prompt}], secret, DataRow({}, ""))
    sampler, settings = Counting(answers), RolloutSettings(4, Sampling(16), 200, step=1)
    rollouts = Rollouts(problem, Secret(), sampler, CHAT, settings, 0)
    return asyncio.run(run_group(algorithm, rollouts))


def test_sdpo_s_teacher_reads_the_critique_and_a_passing_sibling():
    group = run(Sdpo(), "aacb")
    told = [CHAT.tokenizer.decode(row.contexts["teacher"]) if row.contexts else "" for row in group.rows]
    assert ["secret is c" in text for text in told] == [True, True, False, True]
    assert told[0].split().count("c") == 3  # in the prompt, the sibling and the critique
    assert (group.rows[2].loss, group.rows[2].advantage) == ("policy", 0)


def test_distillation_s_expected_gradient_is_that_of_the_divergence_from_the_teacher():
    logits, teacher = torch.tensor([0.3, -1.0, 2.0], requires_grad=True), torch.tensor([0.6, 0.3, 0.1]).log()
    own = logits.log_softmax(0)
    inputs = LossInputs(own, own.detach(), torch.ones(3), {"teacher": teacher})
    gradient = torch.autograd.grad((own.exp() * (own - teacher)).sum(), logits, retain_graph=True)
    expected_loss = (own.detach().exp() * LOSSES["distillation"](inputs, Sdpo())).sum()
    torch.testing.assert_close(torch.autograd.grad(expected_loss, logits, retain_graph=True), gradient)
    torch.testing.assert_close(LOSSES["distillation"](inputs, replace(Sdpo(), distillation_weight=0)), -own)
