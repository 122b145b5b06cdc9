"""golf_plus and SDPO, on scripted answers."""

import asyncio
import logging
from dataclasses import replace

import pytest
import torch

from golf.compute.losses import LOSSES, LossInputs
from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.core.types import DataRow, GuidedSampling, Problem, Sampling, ScoreOnly, Verdict
from golf.method.algorithm import run_group
from golf.method.algorithms import GolfPlus, Grpo, Sdpo
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.tasks.base import Task
from tests.method.test_group import CHAT
from tests.method.test_presets import Counting


class Secret(Task):
    def __init__(self, critique):
        self.critique = critique

    async def grade(self, problem, samples):
        right = [sample.text == problem.ground_truth for sample in samples]
        return [Verdict(float(one), one, self.critique or ScoreOnly("It scored 0.")) for one in right]


class Graded(Task):
    async def grade(self, problem, samples):
        return [Verdict({"b": 0.25, "d": 0.75}.get(sample.text, 0.0), False, "say more") for sample in samples]


class Watched(Counting):
    async def sample(self, messages, n, sampling):
        self.samplings = [*getattr(self, "samplings", []), sampling]
        return await super().sample(messages, n, sampling)


def run(algorithm, answers, secret="c", prompt="say a b c d e", critique="secret is {}", task=None):
    problem = Problem("test", "test", [{"role": "user", "content": prompt}], secret, DataRow({}, ""))
    sampler, settings = Watched(answers), RolloutSettings(4, Sampling(16), 200, step=1)
    rollouts = Rollouts(problem, task or Secret(critique.format(secret)), sampler, CHAT, settings, 0)
    return asyncio.run(run_group(algorithm, rollouts)), sampler.samplings


def after(*secrets, **options):
    """Returns golf_plus after a step in which the first refinement fixed each of these problems."""
    algorithm = GolfPlus()
    algorithm.after_step([run(algorithm, ["h", secret], secret, **options)[0] for secret in secrets])
    return algorithm


def test_at_first_refinements_are_guided_and_a_fix_trains_under_both_prompts_at_a_low_rate():
    algorithm = GolfPlus()
    group, (plain, *guided) = run(algorithm, "abc")
    assert not isinstance(plain, GuidedSampling)
    assert [one.strength for one in guided] == [3, 1.5]
    assert [(row.prompt, row.loss, row.off_policy) for row in group.rows] == [
        (group.attempts.prompt, "likelihood", True),
        (group.refinements.prompt, "likelihood", True),
    ]
    algorithm.after_step([group])
    assert algorithm.learning_rate_scale == pytest.approx(0.3 / 8**0.5)
    algorithm.after_step([group] * 16)
    assert algorithm.learning_rate_scale == pytest.approx(0.3)


def test_the_contrast_holds_another_problem_s_critique():
    group, (_, _, guided) = run(after("f", "g"), "abh", secret="h")
    different = [pair for pair in zip(guided.contrast, group.refinements.prompt, strict=True) if pair[0] != pair[1]]
    assert [CHAT.tokenizer.decode(list(pair)) for pair in different] in (["f h"], ["g h"])


@pytest.mark.parametrize("secret", ["c", "c d"])
def test_a_choice_that_the_critique_names_is_graded_counted_and_imitated_without_a_refinement(secret):
    group, samplings = run(after("a", "b"), "e", secret)
    assert (len(samplings), group_metrics([group])["golf/rollouts"]) == (1, 2)
    assert [list(row.tokens) for row in group.rows] == [[*CHAT.text_tokens(secret), 0]]
    assert group_record(group)["scaffolds"] == [{"replaces": 0, "target": 0, "text": secret}]


def test_an_answer_that_the_prompt_does_not_list_is_not_copied():
    group, _ = run(after("a", "b"), "eg", secret="g")
    assert (group.targets, len(group.refinements.samples), len(group.rows)) == (None, 1, 1)


def test_a_group_that_feedback_cannot_fix_is_filled_up_and_trained_as_grpo_s():
    group, _ = run(GolfPlus(), "a" + "bbbb" + "aca")
    assert [row.advantage for row in group.rows] == [-0.25, -0.25, 0.75, -0.25]


def test_a_failing_refinement_that_beats_every_attempt_is_imitated_by_its_lead_over_their_mean():
    group, _ = run(GolfPlus(), "a" + "abda" + "bba", task=Graded())
    *attempts, better = group.rows
    assert [row.advantage for row in attempts] == [-0.125, 0.125, 0.125, -0.125]
    assert (better.prompt, better.loss, better.weight) == (group.attempts.prompt, "likelihood", 0.625)
    assert group_record(group)["scaffolds"] == [{"replaces": None, "refinement": 2, "text": "d"}]


def test_a_refinement_that_only_equals_an_attempt_is_left_out():
    group, _ = run(GolfPlus(), "a" + "abda" + "bda", task=Graded())
    assert ([row.loss for row in group.rows], group.scaffolds) == (["policy"] * 4, {})


@pytest.mark.parametrize("answers", ["acba", "cabb"])
def test_without_critiques_it_warns_once_and_makes_grpo_s_rows(answers, caplog):
    algorithm = GolfPlus()
    with caplog.at_level(logging.WARNING, "golf"):
        logging.getLogger("golf").addHandler(caplog.handler)
        for _ in range(2):
            group, _ = run(algorithm, answers, critique="")
            algorithm.after_step([group])
        logging.getLogger("golf").removeHandler(caplog.handler)
    assert group.rows == run(Grpo(), answers, critique="")[0].rows
    assert len({id(record) for record in caplog.records if "no critique" in record.message}) == 1


def test_vllm_gets_no_guidance_and_says_so():
    assert compose_run(["hardware=gpu", "method=golf_plus"]).algorithm.guidance == 0
    with pytest.raises(UserError, match=r"method\.guidance needs"):
        compose_run(["hardware=gpu", "method=golf_plus", "method.guidance=1"])


def test_sdpo_s_teacher_reads_the_critique_and_a_passing_sibling():
    group, _ = run(Sdpo(), "aacb")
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
