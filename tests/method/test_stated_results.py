"""golf_plus, where the critique gives the result away. The answers are scripted."""

import asyncio

import pytest

from golf.core.types import DataRow, Problem, Sampling, Verdict
from golf.method.algorithm import run_group
from golf.method.algorithms import GolfPlus
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.method.stated_results import calculation
from golf.tasks.base import Task
from tests.envs.support import byte_chat

LIMIT = 30  # tokens, of a byte each
WRONG = ["No idea."] * 4


@pytest.fixture(scope="module")
def chat():
    return byte_chat()


class Ending(Task):
    """An answer passes if it has ended, and its last word is the wanted one."""

    def __init__(self, wanted, critique):
        self.wanted, self.critique = wanted, critique

    async def grade(self, problem, samples):
        right = [not one.truncated and one.text.rstrip(".").split()[-1] == self.wanted for one in samples]
        return [Verdict(float(one), one, self.critique) for one in right]


class Scripted:
    def __init__(self, chat, answers):
        self.chat, self.answers, self.requests = chat, iter(answers), []

    async def sample(self, messages, n, sampling):
        self.requests.append(messages[-1]["content"])
        drawn = [[*self.chat.text_tokens(next(self.answers)), self.chat.end_of_turn()][:LIMIT] for _ in range(n)]
        return [self.chat.sample(tokens, [-1.0] * len(tokens)) for tokens in drawn]


def run(chat, answers, algorithm=None, wanted="18", critique="The answer is 18."):
    problem = Problem("test", "test", [{"role": "user", "content": "2 trays of 9 rolls?"}], None, DataRow({}, ""))
    sampler, settings = Scripted(chat, answers), RolloutSettings(4, Sampling(LIMIT), 400, step=1)
    rollouts = Rollouts(problem, Ending(wanted, critique), sampler, chat, settings, 0)
    group = asyncio.run(run_group(algorithm or GolfPlus(), rollouts))
    imitated = [chat.tokenizer.decode(row.tokens[:-1]) for row in group.rows if row.loss == "likelihood"]
    return group, imitated, sampler.requests


@pytest.mark.parametrize(
    ("text", "result", "found"),
    [
        ("So 2 x 9 = 18 rolls, and", "18", "So 2 x 9 = 18"),
        (r"$7/2 = \boxed{3.5}$", "3.5", r"$7/2 = \boxed{3.5"),
        ("2 - 9 = -7.", "-7", "2 - 9 = -7"),
        ("2 - 9 = -7.", "7", None),
        ("2 x 9 = 180", "18", None),
        ("2 x 9 = 18.5", "18", None),
        ("It is 18, as 2 x 9 = 18.", "18", None),
        ("answer = 18", "18", None),
        ("2 = 2, so I would guess at 18", "18", None),
    ],
)
def test_a_calculation_ends_where_an_equation_first_gives_the_result(text, result, found):
    assert calculation(text, result) == found


def test_a_refinement_that_works_it_out_is_imitated_and_a_copy_is_not(chat):
    group, imitated, requests = run(chat, [*WRONG, "It is 18.", "2 x 9 = 18.", "No.", "No."])
    assert imitated == ["2 x 9 = 18."]
    assert requests[-1].endswith("Show only the calculation.")
    assert group_metrics([group])["golf/rollouts"] == 4 + 1 + 4  # the stated number was graded too


@pytest.mark.parametrize("position", [2, 6])
def test_an_answer_that_runs_on_after_its_calculation_is_cut_there(chat, position):
    answers = WRONG * 2
    answers[position] = "2 x 9 = 18 rolls, which is a great many for one morning."
    group, imitated, _ = run(chat, answers)
    assert imitated == ["2 x 9 = 18."]
    assert group_record(group)["scaffolds"] == [{"replaces": 0, "target": 0, "text": "2 x 9 = 18."}]


def test_a_cut_that_would_not_fit_the_limit_is_not_taught(chat):
    long = "I think that we get 2 x 9 = 18"
    assert len(chat.text_tokens(long)) == LIMIT
    assert run(chat, [*WRONG, long, *WRONG])[1] == []


def test_once_groups_pass_by_themselves_it_is_grpo(chat):
    algorithm = GolfPlus()
    solved, _, _ = run(chat, ["No.", "18", "No.", "No."])
    assert ([row.advantage for row in solved.rows], solved.refinements) == ([-0.25, 0.75, -0.25, -0.25], None)
    algorithm.after_step([solved])
    assert run(chat, WRONG, algorithm)[0].refinements is None


def test_the_rate_falls_with_the_share_of_failures(chat):
    algorithm, nearly = GolfPlus(), ["18", "18", "18", "No."]
    assert run(chat, nearly, algorithm)[0].metrics["rate"] == 0.3
    algorithm.after_step([run(chat, WRONG * 2)[0]])
    assert run(chat, nearly, algorithm)[0].metrics["rate"] == 0.3 / 4


def test_a_number_that_is_not_the_answer_gets_the_usual_refinements(chat):
    group, imitated, requests = run(chat, ["No idea.", "Yes"], wanted="Yes", critique="That took 7 letters.")
    assert (set(imitated), group.metrics["told_the_result"]) == ({"Yes"}, False)
    assert requests[-1].endswith("Answer again.")


def test_a_copy_is_refused_where_the_grader_wants_more_than_the_number_too(chat):
    _, imitated, _ = run(chat, ["No.", "It is [18]", "2 x 9 = [18]"], wanted="[18]")
    assert set(imitated) == {"2 x 9 = [18]"}


def test_a_number_that_the_prompt_holds_gives_nothing_away(chat):
    assert set(run(chat, ["No.", "It is 9"], wanted="9", critique="It is 9.")[1]) == {"It is 9"}
