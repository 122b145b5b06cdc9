"""Change any field of a row, and the tokens, the verdict or the plan must change."""

import asyncio
import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.config.compose import compose_run
from golf.core.types import Sample
from golf.plan.plan import make_plan
from golf.tasks.task_set import TaskSet
from tests.support.runs import write_lines

OPTIONAL = {
    "system": "a b",
    "context": "c d",
    "input": "e f",
    "options": ["g", "h"],
    "hint": "say b",
    "solution": "say c",
    "ground_truth": "24",
    "level": "h",
    "feedback": "a",
    "completion": "b b",
    "problem": "say d",
    "extra_info": {"topic": "e"},
}


@pytest.fixture(scope="module")
def outcome(tiny_folder, tmp_path_factory):
    file = tmp_path_factory.mktemp("rows") / "rows.jsonl"
    arguments = ["hardware=cpu", f"actor_rollout_ref.model.path={tiny_folder}", f"data.train_files={file}"]
    run = compose_run([*arguments, "data.train_batch_size=1"])

    def of(row):
        write_lines(file, [row])
        plan = make_plan(run, TaskSet(run.tasks, "math", None))
        (problem,) = plan.train.problems
        verdicts = asyncio.run(plan.tasks.task_of(problem).grade(problem, [Sample("24"), Sample("42")]))
        return (plan.chat.prompt_tokens(problem.messages), verdicts), plan

    return of


@given(st.sets(st.sampled_from(sorted(OPTIONAL))), st.data())
def test_a_field_is_used_or_named(outcome, columns, data):
    row = {"question": "say a", "answer": "42"} | {name: OPTIONAL[name] for name in sorted(columns)}
    name, changed = data.draw(st.sampled_from(sorted(row))), copy.deepcopy(row)
    changed[name] = {"options": ["a", "b"], "extra_info": {"topic": "f"}, "answer": "43", "ground_truth": "25"}.get(
        name, "secret"
    )
    (before, plan), (after, _) = outcome(row), outcome(changed)
    named = [one.partition(".")[0] for one in plan.data_lines["unused input"].split(", ")]
    assert (before != after) != (name in named)


def test_the_plan_shows_a_prompt_and_names_a_turn_that_is_left_out(outcome):
    messages = [{"role": "user", "content": "say a", "name": "h"}, {"role": "assistant", "content": "b"}]
    text = outcome({"messages": messages, "reward_model": {"ground_truth": "42"}})[1].describe()
    assert "first prompt        <bos><user> say a <end><assistant>" in text
    assert "(name of an earlier user message), messages (content of the last assistant message)" in text
