"""Each preset, read from its own file and run on scripted answers."""

import asyncio

import pytest

from golf.config.compose import compose_run
from golf.config.methods import ALGORITHMS, build_algorithm, method_section
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import DataRow, Sampling
from golf.method.algorithm import run_group
from golf.method.algorithms import Luffy
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import Rollouts, RolloutSettings
from tests.method.test_group import CHAT, CONVERSATION, FirstWord, Scripted, advantages, golf_with
from tests.support.tiny import tiny_tokenizer


class Counting(Scripted):
    """Gives as many answers as it is asked for, and finds every "d" unlikely."""

    def __init__(self, answers):
        self.answers, self.requests = iter(answers), []

    async def sample(self, messages, n, sampling):
        self.requests.append((n, sampling.seed))
        return await Scripted([next(self.answers) for _ in range(n)]).sample(messages, n, sampling)

    async def score(self, messages, continuations):
        assert messages == CONVERSATION
        return [-len(text.split()) - 5 * text.count("d") for text in continuations]


def problem(**fields):
    return FirstWord().problem(DataRow(fields, "data.jsonl, row 1"))


def algorithm_of(preset, **changes):
    return build_algorithm(method_section({"method": preset}, {}) | changes)


def run(preset, answers, changes=None, seed=0, chat=CHAT, **fields):
    settings, sampler = RolloutSettings(4, Sampling(16), 200, step=9), Counting(answers)
    rollouts = Rollouts(problem(**fields), FirstWord(), sampler, chat, settings, seed)
    return asyncio.run(run_group(algorithm_of(preset, **changes or {}), rollouts)), sampler.requests


def shown(group):
    return group.refinements.messages[-1]["content"]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_preset_runs_the_algorithm_of_its_name(name):
    assert type(algorithm_of(name)) is ALGORITHMS[name]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("method=golf method.refine=false", "method=grpo has no second round"),
        ("method=golf method.refine_below=0.5", "method=golf_lean has it"),
        ("method=grpo method.targets=answer", "method=luffy and method=ampo"),
        ("method=ampo method.injection=reserved", "is not one of adaptive"),
    ],
)
def test_no_key_turns_one_algorithm_into_another(arguments, remedy):
    with pytest.raises(UserError, match=remedy):
        compose_run(["hardware=cpu", *arguments.split()])


def test_a_target_ends_as_the_template_ends_a_turn():
    tokenizer = tiny_tokenizer()
    tokenizer.eos_token = "<bos>"  # as in Gemma and Phi, whose turns end with another token than their EOS
    group, _ = run("luffy", "bbb", chat=ChatFormat(tokenizer, [0, 1]), target="a")
    assert [row.tokens[-1] for row in group.rows if row.off_policy] == [tokenizer.convert_tokens_to_ids("<end>")]


def test_critique_grpo_refines_one_attempt_and_injects_above_the_threshold():
    group, _ = run("critique_grpo", "aade" + "abbb")
    assert shown(group).count("Attempt") == shown(group).count("Feedback") == 1
    assert (advantages(group, 0), advantages(group, 1)) == ([-0.75, 0.25, 0.25, 0.25], [])


@pytest.mark.parametrize(("attempts", "expected"), [("bbb", [-0.25] * 3 + [0.75]), ("aaa", [0] * 4)])
def test_luffy_keeps_a_slot_for_the_teacher(attempts, expected):
    group, _ = run("luffy", attempts, target=[{"role": "assistant", "content": "a c"}])
    assert advantages(group, 0) == expected
    assert [list(row.tokens) for row in group.rows if row.off_policy] == [[*CHAT.text_tokens("a c"), 0]]
    assert group_metrics([group])["golf/rollouts"] == 3
    assert group_record(group)["scaffolds"] == [{"replaces": None, "target": 0, "text": "a c", "origin": "teacher"}]


@pytest.mark.parametrize("target", [None, "", "b", "a" + " c" * 16])
def test_a_missing_wrong_or_overlong_target_is_no_scaffold(target):
    group, _ = run("luffy", "bbb", target=target)
    assert advantages(group, 0) == [0] * 3


@pytest.mark.parametrize("seed", range(5))
def test_ampo_takes_the_right_target_that_is_likeliest_for_each_token(seed):
    targets = ["a d", "b", "a d c c c c c c", "a d d"]
    group, _ = run("ampo", "bbbb", seed=seed, target_lst=targets)
    assert [scaffold.text for scaffold in group.scaffolds.values()] == ["a d c c c c c c"]
    assert not run("ampo", "abbb", target_lst=targets)[0].scaffolds


@pytest.mark.parametrize(
    ("preset", "attempt_shown", "critique_shown", "injected", "refinements_trained"),
    [
        ("golf", True, True, True, True),
        ("golf_no_attempts", False, True, True, True),
        ("golf_no_critiques", True, False, True, True),
        ("golf_no_injection", True, True, False, True),
        ("golf_no_refinement_training", True, True, True, False),
    ],
)
def test_each_ablation_removes_one_thing(preset, attempt_shown, critique_shown, injected, refinements_trained):
    group, _ = run(preset, ["d f d"] * 4 + ["a c", *"bbb"])
    assert ("d f d" in shown(group), "secret is a" in shown(group)) == (attempt_shown, critique_shown)
    assert (bool(group.scaffolds), any(advantages(group, 1))) == (injected, refinements_trained)


@pytest.mark.parametrize(
    ("answers", "sizes", "injected"),
    [
        ("abbb", [4], 0),
        ("bbbb" + "ba", [4, 2], 1),
        ([*"bbbb", "a ...", "b", "a", "b"], [4, 2, 2], 1),  # a cut-off pass does not end the search
        ("bbbb" + "bbbbb", [4, 2, 2, 1], 0),
    ],
)
def test_waves_stop_at_the_first_usable_refinement_and_do_not_train(answers, sizes, injected):
    group, requests = run("golf_lean", answers, {"wave": 2, "max_refinements": 5})
    assert [size for size, _ in requests] == sizes
    assert len({seed for _, seed in requests}) == len(requests)
    assert (len(group.scaffolds), advantages(group, 1)) == (injected, [])
    assert group_metrics([group])["golf/rollouts"] == sum(sizes)


def test_golf_lean_hints_replies_to_one_attempt_and_trains_an_all_fail_group_on_its_scaffold_alone():
    group, _ = run("golf_lean_hints", ["d d", "e", "f f", "b b", "a c", *"bbb"])
    assert group.refinements.messages[len(CONVERSATION) : -1] == [{"role": "assistant", "content": "e"}]
    assert [(row.off_policy, row.advantage) for row in group.rows if row.advantage] == [(True, 0.75)]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"layout": "dialogue", "show_attempts": False}, "needs method.show_attempts"),
        ({"algorithm": "golf_lean", "train_refinements": True}, "biases"),
        ({"algorithm": "golf_lean", "wave": 0}, "1 or more"),
        ({"algorithm": "golf_lean", "refine_below": 0}, "above 0"),
        ({"algorithm": "golf_lean", "first_attempts": 1}, "2 or more"),
        ({"algorithm": "ampo", "ratio": "importance"}, "unknown"),
        ({"scaffolds_per_group": 0, "train_refinements": False}, "neither"),
        ({"show_attempts": False, "show_critiques": False}, "show_critiques"),
    ],
)
def test_contradictions_are_refused(settings, named):
    with pytest.raises(UserError, match=named):
        golf_with(**settings)


def test_targets_are_checked_before_training():
    conversation = [{"role": "user", "content": "say"}, {"role": "assistant", "content": "a"}]
    assert Luffy().target_texts(problem(extra_info={"target": [conversation, "g"]})) == ["a", "g"]
    with pytest.raises(UserError, match="no training row"):
        Luffy().check([problem(), problem(target=" ")])
    with pytest.raises(UserError, match="row 1: `target` must hold"):
        Luffy().check([problem(target="a"), problem(target={"text": "a"})])
