"""Repair, and golf_plus on top of it. A policy's words are scripted, except where a real model is named."""

import asyncio
import re
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import golf
from golf.config.compose import compose_run
from golf.core.types import DataRow, NoVerdict, Problem, ResumedSampling, Sample, Sampling, Verdict
from golf.method.algorithm import run_group
from golf.method.algorithms import Golf, GolfPlus, Grpo
from golf.method.fault_places import cited_place, fault_token, without_culprits
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.sampling.base import BaseTokenSampler, vllm_parameters
from golf.tasks.base import Task
from golf.tasks.math.settings import MathSettings
from golf.tasks.math.task import MathTask
from tests.compute.test_decoder import CHAT as TINY_CHAT
from tests.compute.test_decoder import asking, log_probs, sampler_of
from tests.envs.support import CALL, QUESTION, RIGHT, byte_chat, task_set
from tests.support.tiny import tiny_model

CHAT = byte_chat()


class Policy(BaseTokenSampler):
    """Goes on with each of its texts in turn, a character a token, and notes what it was asked."""

    biases_by_place = True

    def __init__(self, *texts):
        super().__init__(CHAT)
        self.texts, self.contexts, self.samplings = iter(texts), [], []

    async def _generate(self, prompt, n, sampling, affinity):
        self.contexts.append(CHAT.tokenizer.decode(prompt))
        self.samplings.append(sampling)
        texts = [next(self.texts) for _ in range(n)]
        spelt = ([*spelling(text), *([] if text.endswith(sampling.stop) else CHAT.stop_ids)] for text in texts)
        return [(tokens[: sampling.max_tokens], [-1.0] * len(tokens[: sampling.max_tokens])) for tokens in spelt]


class Grader(Task):
    def __init__(self, verdict):
        self.verdict = verdict

    async def grade(self, problem, samples):
        return [self.verdict(sample) for sample in samples]


def spelling(text):
    return [token for character in text for token in CHAT.text_tokens(character)]


def sql(sample):
    """Names only the first fault, as sqlite would."""
    for wrong, right in [("people", "staff"), ("wage", "pay")]:
        if wrong in sample.answer:
            return Verdict(0.0, False, f"no such name: {wrong}\nThere is '{right}'.")
    return Verdict(1.0, True, "")


def run(algorithm, policy, task, prompt="Ask the database.", limit=60, problem=None):
    task = task if isinstance(task, Task) else Grader(task)
    problem = problem or Problem("test", "test", [{"role": "user", "content": prompt}], None, DataRow({}, ""))
    rollouts = Rollouts(problem, task, policy, CHAT, RolloutSettings(4, Sampling(limit), 4000, step=1), 0)

    async def group():
        try:
            return await run_group(algorithm, rollouts)
        finally:
            await task.close()

    return asyncio.run(group())


def trained(group):
    return [(CHAT.sample(row.tokens, ()).text, row.loss) for row in group.rows if row.loss]


def biased(bias, sign):
    return {CHAT.tokenizer.decode([token]) for token, value in bias.items() if value * sign > 0}


def started():
    algorithm = GolfPlus()
    algorithm.after_step([run(algorithm, Policy("people", "staff x"), sql)])
    return algorithm


def test_an_answer_is_kept_up_to_each_fault_and_the_whole_is_imitated_under_the_bare_prompt():
    policy = Policy("FROM people GET wage", "staff GET wage", "pay")
    group = run(GolfPlus(), policy, sql)
    assert trained(group) == [("FROM staff GET pay", "likelihood")]
    assert group.rows[0].prompt == group.attempts.prompt and group.rows[0].off_policy
    # The critiques stand before the request, without the wrong names and without the failed answers.
    assert policy.contexts[2] == (
        "<|open|>user\nno such name: ...\nThere is 'staff'.\nThere is 'pay'.\n\nAsk the database.<|close|>\n"
        "<|open|>assistant\nFROM staff GET "
    )
    first, second = policy.samplings[1:]
    assert (first.bias[spelling("p")[0]], first.max_tokens) == (-100, 60 - len("FROM "))
    assert "s" in biased(first.bias, 1) and {"p", "w"} <= biased(second.later_bias, -1)

    record, metrics = group_record(group), group_metrics([group])
    assert [one["text"][: one["kept"]] for one in record["repairs"]] == ["FROM ", "FROM staff GET "]
    assert record["scaffolds"] == [{"replaces": 0, "repair": 1, "text": "FROM staff GET pay", "origin": "repair"}]
    assert (metrics["golf/rollouts"], metrics["golf/repairs"], metrics["golf/repaired"]) == (3, 2, 1)
    assert metrics["golf/generated_tokens"] == len("FROM people GET wage." + "staff GET wage." + "pay.")


def test_bans_at_one_place_add_up_and_a_group_that_stays_broken_is_grpo_s():
    def only_z(sample):
        return Verdict(
            float(sample.text == "z"),
            sample.text == "z",
            "0",
            score_only=True,
            fault_at=0 if sample.text != "z" else None,
        )

    policy = Policy(*"abcd", *"ezf")
    group = run(GolfPlus(max_repairs=3), policy, only_z)
    assert [biased(one.bias, -1) for one in policy.samplings[1:4]] == [{*"a"}, {*"ab"}, {*"abc"}]
    assert group.rows == run(Grpo(), Policy(*"aezf"), only_z).rows


@pytest.mark.parametrize("answers", ["abzb", "zbab"])
def test_with_nothing_but_scores_it_is_grpo_at_grpo_s_rate(answers):
    def scores(sample):
        return Verdict(float(sample.text == "z"), sample.text == "z", "It scored 0.", score_only=True)

    algorithm = GolfPlus()
    for _ in range(2):
        group = run(algorithm, Policy(*answers), scores)
        algorithm.after_step([group])
        assert group.rows == run(Grpo(), Policy(*answers), scores).rows
    assert algorithm.learning_rate_scale == 1
    for hardware in ("cpu", "gpu"):
        ours, grpo = (compose_run([f"hardware={hardware}", f"method={name}"]).config for name in ("golf_plus", "grpo"))
        assert ours.actor_rollout_ref.actor.optim == grpo.actor_rollout_ref.actor.optim


def test_once_there_is_feedback_a_passing_draft_is_imitated_and_a_failing_one_is_no_row_of_grpo_s():
    policy = Policy("staff")
    assert trained(run(started(), policy, sql)) == [("staff", "likelihood")]
    assert policy.samplings[0].temperature == 0.6
    policy = Policy(*["wage"] * 7, "staff 1", "wage 2", "wage 3", "wage 4")
    assert [text for text, _ in trained(run(started(), policy, sql))] == ["staff 1", "wage 2", "wage 3", "wage 4"]
    assert policy.samplings[-1].temperature == 1


def test_with_no_place_it_starts_again_and_then_leaves_its_least_sure_token():
    policy = Policy("xy", "xy", "q", "ok")
    run(GolfPlus(), policy, lambda sample: Verdict(0.0, sample.text == "ok", "Wrong."))
    assert [biased(one.bias, -1) for one in policy.samplings[1:]] == [set(), {"x"}, {"x", "q"}]


@pytest.mark.parametrize(("correction", "expected"), [("staff", "staff"), ("wage", "staff x")])
def test_a_correction_is_imitated_without_a_rollout_if_it_passes(correction, expected):
    group = run(GolfPlus(), Policy("people", "staff x"), lambda sample: replace(sql(sample), correction=correction))
    assert trained(group) == [(expected, "likelihood")]
    assert len(group.repairs) == (correction == "wage")


def test_a_try_that_cannot_be_graded_costs_only_itself():
    def grader(sample):
        return NoVerdict("down") if "?" in sample.text else sql(sample)

    assert trained(run(GolfPlus(), Policy("A people", "?", "staff"), grader)) == [("A staff", "likelihood")]


def test_reasoning_before_the_fault_is_kept_even_if_it_holds_the_wrong_name():
    policy = Policy("<think>people?</think>FROM people", "staff")
    assert trained(run(GolfPlus(), policy, sql)) == [("<think>people?</think>FROM staff", "likelihood")]


def test_golf_repairs_only_when_asked_and_no_refinement_is_usable():
    answers = ["A people"] * 8
    assert not run(Golf(), Policy(*answers), sql).scaffolds
    group = run(Golf(max_repairs=2), Policy(*answers, "staff"), sql)
    (scaffold,) = [row for row in group.rows if row.off_policy]
    assert (CHAT.sample(scaffold.tokens, ()).text, scaffold.advantage, scaffold.loss) == ("A staff", 0.75, "saturating")
    assert not run(Golf(max_repairs=2), Policy(*answers[:7], "B staff"), sql).repairs


def test_an_episode_replays_its_good_turns_and_goes_on_from_the_call_that_failed():
    tasks = task_set(golf.ToolEnv(QUESTION, system_prompt="Use tools."))
    problem = tasks.problem(tasks.environment_rows("train")[0])
    broken, call = CALL.replace("calculator", "abacus"), CALL.partition("<tool>")[2]
    policy = Policy(CALL, broken, RIGHT.replace("42", "0"), call.replace("{", " {", 1), RIGHT)
    group = run(GolfPlus(), policy, tasks.task_of(problem), limit=2000, problem=problem)
    (repair,) = group.repairs
    assert repair.answers.samples[0].turns == [CALL, CALL.replace("<tool>", "<tool> "), RIGHT]
    assert re.search(r"42.*<reasoning>r</reasoning><tool>$", policy.contexts[3], re.DOTALL)
    written = [token for token, own in zip(group.rows[0].tokens, group.rows[0].mask, strict=True) if own]
    assert "<result>" not in CHAT.tokenizer.decode(written)


def test_an_environment_that_replies_otherwise_is_played_freely_from_there():
    class Counter(golf.MultiStepEnv):
        dataset, replies = QUESTION, 0

        def get_rubric(self):
            return [lambda prompt, response, row: {"score": response == "ok", "fault_at": 1}]

        def is_completed(self, messages):
            return len(messages) > 2

        def env_response(self, messages):
            self.replies += 1
            return f"reply {self.replies}"

    tasks = task_set(Counter(max_workers=1))
    problem = tasks.problem(tasks.environment_rows("train")[0])
    group = run(GolfPlus(), Policy("go", "no", "ok"), tasks.task_of(problem), limit=500, problem=problem)
    assert [message["content"] for message in group.repairs[0].answers.samples[0].messages] == ["go", "reply 2", "ok"]


@pytest.mark.parametrize("algorithm", [Golf(max_refinements=1), GolfPlus(max_repairs=1)])
@pytest.mark.parametrize(
    ("fixed", "reason"),
    [
        ("6", "repeats_critique"),
        ("The answer is 6 rows.", "repeats_critique"),
        ("36 - 6 = 6.", "faulty"),
        ("36 / 6 = 6. So there are 6 rows, and 6" + " 6" * 40, "truncated"),
        ("36 / 6 = 6.", None),
    ],
)
def test_math_trains_on_no_copied_result_false_equation_or_cut_answer(algorithm, fixed, reason):
    task, wrong = MathTask(MathSettings()), "It is 5."
    problem = task.problem(DataRow({"question": "A box holds 36 eggs in rows of 6. How many rows?", "answer": "6"}, ""))
    texts = [wrong] * 4 + [fixed] if isinstance(algorithm, Golf) else [wrong, fixed] + [wrong] * 3
    fixed_in_a_box = [text.replace("6. So", "\\boxed{6}. So") for text in texts]
    group = run(algorithm, Policy(*fixed_in_a_box), task, problem=problem)
    assert [one.text for one in group.scaffolds.values()] == ([] if reason else [fixed])
    assert group_metrics([group]).get(f"golf/rejected/{reason}", 1) == 1


@pytest.mark.parametrize(
    ("attempt", "critique", "fixed", "is_target"),
    [
        ("A poem about the sea.", 'The word "ocean" is missing.', "ocean", False),
        ("A poem about the sea.", 'The word "ocean" is missing.', "A poem about the ocean.", True),
        ("La capital es Sídney.", "No. La respuesta es Canberra.", "La respuesta es Canberra", False),
        ("首都是悉尼。", "错了，答案是堪培拉。", "堪培拉。", False),
        ("billing", "No, this one goes to travel.", "travel", True),  # one label for another
    ],
)
def test_a_passage_of_the_critique_is_no_scaffold_in_any_language(attempt, critique, fixed, is_target):
    def scaffolds(**settings):
        policy = Policy(*[attempt] * 4, fixed)
        return run(
            Golf(max_refinements=1, **settings), policy, lambda one: Verdict(0, one.text == fixed, critique)
        ).scaffolds

    assert bool(scaffolds()) == is_target
    assert scaffolds(accept_copies=True)


def test_a_failing_answer_is_never_imitated_whatever_its_score():
    policy = Policy("a", *"b" * 6, *"aaa")
    group = run(GolfPlus(), policy, lambda sample: Verdict(-50 if sample.text == "a" else -2, False, "Wrong."))
    assert {row.loss for row in group.rows} == {"policy"}


@pytest.mark.parametrize(
    ("answer", "critique", "rest"),
    [
        ("SELECT avg(wage), age FROM t", "no such column: age", "age FROM t"),
        ('{"day": 1, "time": 2}', "'time' is not one of ['hour']", 'time": 2}'),
        ("Sure:\n```python\nx = 1\n  y = (\n```", 'File "a.py", line 1\nFile "a.py", line 2, in f', "y = (\n```"),
        ('{"a": 1,\n "b" 2}', "Expecting ':' delimiter: line 2 column 6 (char 14)", "2}"),
        ("int x;\nint y", "main.c:2:5: error", "y"),
        ("It is Sydney, by the sea.", "The passage `Sydney, by` is wrong.", "Sydney, by the sea."),
        ("Es Sídney.", "«Sídney» no es correcto.", "Sídney."),
        ("首都是悉尼。", "「悉尼」不对。", "悉尼。"),
        ("It isn't right, it's wrong.", "That isn't right, it's wrong. See line 9.", None),
    ],
)
def test_a_critique_s_quote_or_position_proposes_the_place(answer, critique, rest):
    place = cited_place(Sample(answer), critique)
    assert (None if place is None else answer[place:]) == rest


def test_only_the_name_that_a_critique_objects_to_is_hidden():
    critique = "'time' is not one of ['day', 'hour']\n'guests' is required"
    assert without_culprits(critique, Sample('{"day": 1, "time": 2}')) == critique.replace("time", "...")


@given(st.text("ab é界\n", min_size=1, max_size=12), st.integers(0, 14))
def test_the_cut_keeps_all_whole_tokens_before_the_fault_and_nothing_of_it(text, place):
    sample = CHAT.sample([*CHAT.text_tokens(text), *CHAT.stop_ids], ())
    cut = fault_token(sample, Verdict(0, False, "", fault_at=place), CHAT)
    assert CHAT.tokenizer.decode(sample.tokens[:cut]) in (text[:place], text[: place - 1])


def test_a_real_decoder_goes_on_from_the_kept_tokens_under_both_biases_in_one_request_or_in_two():
    model, messages, kept = tiny_model(), asking("say a b"), (6, 7)
    likeliest = int(log_probs(model, messages, kept)[-1].argmax())
    sampling = ResumedSampling(8, 0.0, kept=kept, bias={likeliest: -100.0, 0: -100.0}, later_bias={9: 3.0, 0: -100.0})

    class LikeVllm(type(sampler_of(model))):
        biases_by_place = False

        async def _generate(self, prompt, n, sampling, affinity):
            bias = vllm_parameters(sampling, 0)["logit_bias"]
            return await super()._generate(prompt, n, replace(sampling, bias=bias, later_bias=bias), affinity)

    ours, prompt = sampler_of(model), TINY_CHAT.prompt_tokens(messages)
    (one,), (two,) = (
        asyncio.run(each.extend(prompt, 1, sampling)) for each in (ours, LikeVllm(ours._decoder, TINY_CHAT))
    )
    assert one.tokens == two.tokens and tuple(one.tokens[:2]) == kept and len(one.tokens) == 8
    logits = log_probs(model, messages, one.tokens)[2:-1]
    logits[:, 0] -= 100
    logits[0, likeliest] -= 100
    logits[1:, 9] += 3
    assert torch.equal(logits.argmax(-1), torch.tensor(one.tokens[2:]))


@pytest.mark.parametrize(
    ("fixed", "is_target"), [("Vale.", True), ("PERDON, vale.", False), ("x" * 99 + "PERDON", False)]
)
def test_a_passage_that_an_apologising_policy_finds_far_likelier_speaks_to_the_critique(fixed, is_target):
    class Scoring(Policy):
        """Likes capitals once it has apologised."""

        can_score = True

        async def token_log_probs(self, prompt, forced):
            sorry = "Sorry for the mistake" in CHAT.tokenizer.decode(prompt)
            return [[-4.0 + 3 * (sorry and CHAT.tokenizer.decode([one]).isupper()) for one in end] for end in forced]

    for algorithm, attempts in ((Golf(max_refinements=1), 4), (GolfPlus(max_repairs=1), 1)):
        policy = Scoring(*["no sé"] * attempts, fixed, *"abc")
        group = run(algorithm, policy, lambda one: Verdict(0, one.text == fixed, "Mal."), limit=200)
        assert (bool(group.scaffolds), group_metrics([group])["golf/rejected/mentions_feedback"]) == (
            is_target,
            not is_target,
        )
