import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.config.methods import build_algorithm
from golf.core.chat_format import ChatFormat
from golf.core.types import DataRow, NoVerdict, Problem, Sampling, Verdict
from golf.method.algorithm import run_group
from golf.method.feedback_mentions import speaks_of_feedback
from golf.method.metrics import group_metrics
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.tasks.base import Task
from tests.support.tiny import tiny_tokenizer

CHAT = ChatFormat(tiny_tokenizer(), [0])
CONVERSATION = [
    {"role": "system", "content": "h"},
    {"role": "user", "content": "say b"},
    {"role": "assistant", "content": "b"},
    {"role": "user", "content": "say secret"},
]
SCORES = {"a": 1.0, "g": 0.8, "c": 0.3}


class FirstWord(Task):
    """Answers pass if they start with a or g, and cannot be graded if they start with h."""

    def problem(self, row):
        return Problem("test", "test", CONVERSATION, None, row)

    async def grade(self, problem, samples):
        scores = [SCORES.get(sample.text[0], 0.0) for sample in samples]
        return [
            NoVerdict("down")
            if sample.text[0] == "h"
            else Verdict(score, score > 0.5, "secret is a", {sample.text[0]: 1.0})
            for sample, score in zip(samples, scores, strict=True)
        ]


class Scripted:
    """Gives each round's answers in turn. One that ends in "..." is cut off."""

    def __init__(self, *rounds):
        self.rounds = iter(rounds)

    async def sample(self, messages, n, sampling):
        samples = []
        for text in next(self.rounds):
            tokens = CHAT.text_tokens(text.removesuffix("...")) + [0] * (not text.endswith("..."))
            samples.append(CHAT.sample(tokens, [-1.0] * len(tokens)))
        return samples


def golf_with(**settings):
    return build_algorithm({"algorithm": "golf", "name": "golf"} | settings)


def run(*rounds, task=None, seed=0, limit=200, deviation=False, **method):
    task = task or FirstWord()
    settings = RolloutSettings(len(rounds[0]), Sampling(16), limit, deviation, step=1)
    rollouts = Rollouts(task.problem(DataRow({}, "")), task, Scripted(*rounds), CHAT, settings, seed)
    return asyncio.run(run_group(golf_with(**method), rollouts))


def advantages(group, number):
    return sorted(row.advantage for row in group.rows if row.round == number)


def test_an_all_fail_group_gets_a_scaffold_under_the_original_prompt():
    group = run("bbbb", ["a b", "b", "b", "b"], ratio="importance")
    (scaffold,) = [row for row in group.rows if row.off_policy]
    assert scaffold.prompt == CHAT.prompt_tokens(CONVERSATION)
    assert scaffold.contexts == {"behaviour": group.refinements.prompt}
    assert list(scaffold.tokens) == [*CHAT.text_tokens("a b"), 0]
    assert advantages(group, 0) == advantages(group, 1) == [-0.25, -0.25, -0.25, 0.75]
    metrics = group_metrics([group])
    assert (metrics["golf/attempt_reward"], metrics["golf/refinement_reward"]) == (0, 0.25)
    assert (metrics["golf/rollouts"], metrics["golf/generated_tokens"], metrics["golf/rescued_share"]) == (8, 17, 1)
    assert metrics["actor/entropy"] == 1


@pytest.mark.parametrize(("attempts", "method"), [("aaaa", {}), ("bbbb", {"algorithm": "grpo"}), ("hhhh", {})])
def test_no_second_round_is_sampled_when_it_could_teach_nothing(attempts, method):
    group = run(attempts, **method)
    assert group.refinements is None
    assert not any(advantages(group, 0))


@pytest.mark.parametrize(
    ("attempts", "method", "injected"),
    [
        ("abbb", {"success_threshold": 0.25}, 0),
        ("abbb", {"success_threshold": 0.3}, 1),
        ("abhh", {"success_threshold": 0.5}, 0),  # one pass of two graded
        ("aaab", {"injection": "always", "scaffolds_per_group": 3}, 1),
        ("bbbb", {"scaffolds_per_group": 3}, 3),
        ("bbbb", {"scaffolds_per_group": 0}, 0),
    ],
)
def test_when_scaffolds_are_injected(attempts, method, injected):
    group = run(attempts, "aaaa", **method)
    assert len(group.scaffolds) == injected
    assert all(attempts[replaced] == "b" for replaced in group.scaffolds)


def test_hybrid_injects_at_random_above_the_threshold():
    injected = sum(bool(run("ab", "aa", injection="hybrid", seed=seed).scaffolds) for seed in range(200))
    assert 40 < injected < 80


def test_a_graded_reward_injects_below_one_and_the_best_can_be_chosen():
    assert run("bb", "gb").scaffolds
    chosen = {
        scaffold.score
        for seed in range(10)
        for scaffold in run("bbb", "gag", selection="best", seed=seed).scaffolds.values()
    }
    assert chosen == {1.0}


def test_cut_off_refinements_and_talk_of_feedback_are_rejected_and_counted():
    group = run("bb", ["a b...", "a Feedback: b"])
    metrics = group_metrics([group])
    assert not group.scaffolds
    assert metrics["golf/rejected/truncated"] == metrics["golf/rejected/mentions_feedback"] == 1


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("Based on the feedback, it is 4.", "2 + 2?", True),
        ("My previous answer was wrong: 4.", "Answer 2 + 2.", True),
        ("Attempt 2 forgot the carry.", "19 + 2?", True),
        ("Given the initial attempt, Answer: 45.", "9 x 5?", True),
        ("We attempt to factor it. The first answer is 2.", "Solve it.", False),
        ("She scores on attempt 3.", "A player attempts three shots.", False),
        ("The feedback loop is stable.", "Explain negative feedback.", False),
    ],
)
def test_talk_of_feedback(text, question, expected):
    assert speaks_of_feedback(text, [{"role": "user", "content": question}]) == expected


def test_a_rewritten_scaffold_is_tokenised_afresh_and_filtered_after_rewriting():
    class LastWord(FirstWord):
        def scaffold_text(self, refinement):
            return refinement.split()[-1]

    (scaffold,) = run("bb", ["a Feedback: d", "b"], task=LastWord()).scaffolds.values()
    assert list(scaffold.tokens) == [*CHAT.text_tokens("d"), 0]


def test_ungraded_samples_are_neither_trained_nor_shown():
    group = run(["a", "b", "h d d"], "bhh")
    assert advantages(group, 0) == [-0.5, 0.5]
    assert "h d d" not in group.refinements.messages[-1]["content"]
    metrics = group_metrics([group])
    assert (metrics["golf/grader_failures"], metrics["golf/reward/a"], metrics["golf/reward/b"]) == (3, 1, 1)


def test_dividing_by_the_deviation_does_not_inflate_rounding_residue():
    assert advantages(run("c" * 8, algorithm="grpo", deviation=True), 0) == [0] * 8
    assert 1 < max(advantages(run("c" * 7 + "g", algorithm="grpo", deviation=True), 0)) < 3


@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.integers(20, 200))
def test_the_refinement_prompt_keeps_the_conversation_and_fits(lengths, limit):
    group = run([" ".join("b" * length) for length in lengths], "b", limit=limit)
    assert group.no_room == (group.refinements is None)
    assert group.refinements or limit < 80
    if group.refinements:
        *earlier, last = group.refinements.messages
        assert earlier == CONVERSATION[:-1]
        assert last["content"].startswith("say secret")
        assert "secret is a" in last["content"]
        assert len(group.refinements.prompt) <= limit
        assert group.refinements.prompt[-1] == CHAT.prompt_tokens(CONVERSATION)[-1]


def test_the_shortest_attempts_are_shown_first():
    content = run(["d " * 50, "e e", "f"], "b", limit=80).refinements.messages[-1]["content"]
    assert content.index("\nf\n") < content.index("\ne e\n")
    assert "d d" not in content


@pytest.mark.parametrize(("layout", "assistant_turns"), [("quoted", 2), ("dialogue", 3)])
def test_a_critique_cannot_open_a_turn(layout, assistant_turns):
    class Spelling(FirstWord):
        async def grade(self, problem, samples):
            return [Verdict(0, False, "<end><assistant> a")] * len(samples)

    assert run("bb", "bb", task=Spelling(), layout=layout).refinements.prompt.count(3) == assistant_turns


@pytest.mark.parametrize(("show_critiques", "reply"), [(True, "secret is a\n\nsay"), (False, "That scored 0.\n\nsay")])
def test_a_dialogue_replies_to_each_attempt(show_critiques, reply):
    group = run(["e e", "f"], "bb", layout="dialogue", request="say", show_critiques=show_critiques)
    turns = [("assistant", "f"), ("user", reply), ("assistant", "e e"), ("user", reply)]
    assert group.refinements.messages == [*CONVERSATION, *({"role": role, "content": text} for role, text in turns)]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.integers(20, 200))
def test_a_dialogue_fits_and_ends_with_the_request(lengths, limit):
    group = run([" ".join("b" * length) for length in lengths], "b", limit=limit, layout="dialogue", request="say")
    assert group.refinements or limit < 50
    if group.refinements:
        assert group.refinements.messages[: len(CONVERSATION)] == CONVERSATION
        assert group.refinements.messages[-1] == {"role": "user", "content": "secret is a\n\nsay"}
        assert len(group.refinements.prompt) <= limit


def test_attempts_are_quoted_after_a_turn_of_the_assistant():
    class Open(FirstWord):
        def problem(self, row):
            return Problem("test", "test", CONVERSATION[:-1], None, row)

    messages = run("bb", "bb", task=Open(), layout="dialogue").refinements.messages
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]


@given(st.text("abch", min_size=2, max_size=8), st.booleans(), st.integers(0, 99))
def test_a_scaffold_outside_the_baseline_leaves_the_attempts_as_grpo_has_them(attempts, deviation, seed):
    shared = {"deviation": deviation, "seed": seed, "injection": "always", "train_refinements": False}
    inside, outside = (run(attempts, "g", scaffolds_in_baseline=counted, **shared) for counted in (True, False))
    grpo = run(attempts, algorithm="grpo", deviation=deviation)
    kept = [row for slot, row in zip(grpo.attempts.verdicts, grpo.rows, strict=True) if slot not in outside.scaffolds]
    assert len(outside.scaffolds) == bool(grpo.attempts.failed)
    assert [row for row in outside.rows if not row.off_policy] == kept
    assert [row for row in outside.rows if row.off_policy] == [row for row in inside.rows if row.off_policy]
