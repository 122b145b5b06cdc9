"""Groups that are made from a log."""

import asyncio
from dataclasses import replace

import pytest
import torch

from golf.compute.losses import LOSSES, LossInputs
from golf.core.types import LoggedReply, Sampling, Tone
from golf.judging.refiner import Refiner, RefinerSettings
from golf.logs.hindsight import Hindsight
from golf.logs.task import FeedbackTask
from golf.method.algorithm import run_group
from golf.method.algorithms import Golf
from golf.method.rollouts import Rollouts, RolloutSettings
from tests.method.test_group import CHAT, FirstWord
from tests.method.test_presets import Counting, problem

AGAINST = ("against", "b c <end>", "log")


def run(algorithm, logged, answers="", task=None, refiner=None):
    settings = RolloutSettings(4, Sampling(6), 200, step=1)
    asked = replace(problem(), logged=logged, task="graded" if task else "feedback")

    async def group():
        rollouts = Rollouts(asked, task or FeedbackTask(None), Counting(answers), CHAT, settings, 0, None, refiner)
        try:
            return await run_group(algorithm, rollouts)
        finally:
            await (refiner or rollouts.task).close()

    return asyncio.run(group())


def trained(group):
    return [(row.loss, CHAT.tokenizer.decode(list(row.tokens)), row.origin) for row in group.rows]


@pytest.mark.parametrize(
    ("logged", "rows"),
    [
        (LoggedReply("b c", "Good.", Tone.PRAISE), [("likelihood", "b c <end>", "log")]),
        (LoggedReply("a b c d e f g h", "", Tone.PRAISE), [("likelihood", "a b c d e f", "log")]),
        (LoggedReply("b c", "", Tone.COMPLAINT, "d"), [AGAINST, ("likelihood", "d <end>", "user_correction")]),
        (LoggedReply("b c", "Wrong. I already tried d.", Tone.COMPLAINT), [AGAINST]),
        (LoggedReply("b c", "", Tone.NEUTRAL), []),
        (LoggedReply("b c", "Perfect!", Tone.UNREAD), []),
    ],
)
def test_with_no_grader_and_no_reader_only_what_the_log_states_is_trained(logged, rows):
    group = run(Hindsight(), logged)
    assert (trained(group), group.drawn) == (rows, [])


def test_a_rewrite_is_imitated_only_if_the_grader_passes_it():
    logged = LoggedReply("b c", "say secret", Tone.COMPLAINT)
    group = run(Hindsight(), logged, ["b", "d", "a f", "e"], FirstWord())
    assert trained(group) == [AGAINST, ("likelihood", "a f <end>", "refinement")]
    assert [turn["content"] for turn in group.refinements.messages[-2:]] == ["b c", "say secret\n\nAnswer again."]
    assert trained(run(Hindsight(), logged, "bbbb", FirstWord())) == [AGAINST]


@pytest.mark.parametrize(
    ("tone", "was_good", "rows"),
    [
        ("Satisfied.", "Yes", [("likelihood", "b c <end>", "log")]),
        ("**dissatisfied**", "No", [AGAINST, ("likelihood", "e f <end>", "refinement")]),
        ("satisfied", "No", []),
        ("dissatisfied", "Yes", []),
        ("unclear", "Yes", []),
        ("I would rather not say.", "Yes", []),
    ],
)
def test_a_model_reads_a_comment_and_passes_a_rewrite(server, tmp_path, tone, was_good, rows):
    answers = {"satisfied": tone, "was good": was_good, "reply:\ne f": "Yes"}
    server.reply = lambda prompt: next((answer for cue, answer in answers.items() if cue in prompt), "No")
    reader, logged = Refiner(RefinerSettings(model="strong"), tmp_path), LoggedReply("b c", "Na toll.", Tone.UNREAD)
    assert trained(run(Hindsight(), logged, ["b c", "d d", "e f", "g g"], refiner=reader)) == rows
    assert all("Na toll." in prompt for prompt in server.prompts)


def test_the_loss_against_a_reply_is_bounded_and_fades_as_the_reply_becomes_unlikely():
    first = torch.tensor([[0.5, 0.01]] * 3).log()
    log_probs = torch.tensor([[0.5, 0.01], [0.05, 0.01], [1.0, 1.0]]).log().requires_grad_()
    loss = LOSSES["against"](LossInputs(log_probs, first, first, {"first": first}, torch.ones(3, 2)), Hindsight())
    loss.sum().backward()
    assert loss.min() >= 0 and loss.max() <= 1
    assert log_probs.grad.flatten().tolist() == pytest.approx([0.5, 0.01, 0.005, 0.001, 1, 1], rel=1e-3)


def test_a_general_reply_is_held_only_where_it_has_become_less_likely():
    algorithm = Hindsight(general_share=1)
    algorithm.state["general"] = [[[1, 5], [6, 7]]]
    _, row = run(algorithm, LoggedReply("b", "", Tone.PRAISE)).rows
    log_probs, first = torch.tensor([[-2.0, -0.5]], requires_grad=True), torch.full((1, 2), -1.0)
    LOSSES[row.loss](LossInputs(log_probs, first, first, {"first": first}), algorithm).sum().backward()
    assert (row.tokens, row.contexts, log_probs.grad.tolist()) == ([6, 7], {"first": [1, 5]}, [[-1, 0]])


def test_with_a_grader_the_logged_complaint_comes_before_the_live_attempts():
    group = run(Golf(), LoggedReply("f f", "say g", Tone.COMPLAINT), "bbbb" + "abbb", FirstWord())
    shown = group.refinements.messages[-1]["content"]
    assert "Attempt 1 (score 0):\nf f\nFeedback: say g\n\nAttempt 2 (score 0):\nb\n" in shown
    assert (len(group.scaffolds), len(group.rows)) == (1, 8)
    praised = run(Golf(), LoggedReply("f f", "Good.", Tone.PRAISE), "b" * 8, FirstWord())
    assert "f f" not in praised.refinements.messages[-1]["content"]
