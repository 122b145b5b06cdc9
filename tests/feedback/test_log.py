"""Reading and planning a log."""

import csv
import json
import random
import tracemalloc

import pandas as pd
import pytest

from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.core.types import DataRow, LoggedReply, Problem, Sample, StopReason, Tone
from golf.plan.identity import identity_of
from golf.plan.plan import make_plan
from golf.sampling.local import load_model
from golf.tasks.feedback.choices import find_choices, named_choice
from golf.tasks.feedback.exchanges import exchanges_of
from golf.tasks.feedback.task import agreement
from golf.tasks.feedback.tone import tone_of_text
from golf.tasks.task_set import TaskSet
from tests.support.runs import golf, write_lines

PRAISE, COMPLAINT, NEUTRAL = Tone
LOG = [
    {"prompt": "say a", "response": "b", "feedback": "No, say a."},
    {"prompt": "say b", "response": "b", "feedback": "Perfect, thanks!"},
    {"prompt": "say c", "response": 'c, "d"\ne', "feedback": ""},
]


@pytest.fixture
def plan(tiny_folder):
    def make(data, *overrides):
        model = f"actor_rollout_ref.model.path={tiny_folder}"
        run = compose_run(["task=feedback", "hardware=cpu", model, f"data.train_files={data}", *overrides])
        return make_plan(run, TaskSet(run.tasks, run.config.task, load_model))

    return make


def turns(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("text", "in_a_column", "as_next_message"),
    [
        *((text, PRAISE, PRAISE) for text in ["Thanks!", "That's right.", "👍", "Not bad", "Great answer, thank you"]),
        *((text, NEUTRAL, NEUTRAL) for text in ["", " N/A ", "..."]),
        *(
            (text, COMPLAINT, COMPLAINT)
            for text in [
                *("Thanks, but too long.", "That isn\u2019t right", "The right team is travel.", "Correct answer: 12"),
                *("Good try. This one goes to billing.", "not good", "👎", "Great, now make it shorter"),
            ]
        ),
        ("Use lower case.", COMPLAINT, NEUTRAL),
        ("What about Paris?", COMPLAINT, NEUTRAL),
        ("Thanks! What about Paris?", NEUTRAL, PRAISE),
    ],
)
def test_tone(text, in_a_column, as_next_message):
    assert (tone_of_text(text), tone_of_text(text, is_next_message=True)) == (in_a_column, as_next_message)


@pytest.mark.parametrize("name", ["log.jsonl", "log.json", "log.parquet", "log.csv", "log.tsv"])
def test_every_format_gives_the_same_log(plan, tmp_path, name):
    table, path = pd.DataFrame(LOG).set_axis(["Question", "Reply", " User Feedback"], axis=1), tmp_path / name
    if "json" in name:
        table.to_json(path, orient="records", lines=name.endswith("l"))
    elif "parquet" in name:
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t" if "tsv" in name else ";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    made = plan(path)
    assert [(one.messages[0]["content"], one.logged) for one in made.train.problems] == [
        (row["prompt"], LoggedReply(row["response"], row["feedback"], tone))
        for row, tone in zip(LOG, (COMPLAINT, PRAISE, NEUTRAL), strict=True)
    ]
    assert "1 complaints, 1 praise, 1 empty or neutral" in made.describe()
    assert (made.run.algorithm.name, len(made.batch(1))) == ("hindsight", 3)


def test_in_a_transcript_the_user_s_next_message_is_the_feedback():
    row = DataRow({"messages": turns("q", "one", "No, wrong.", "two", "And why?", "three"), "rating": "up"}, "row 1")
    assert [(len(one.row.fields["prompt"]), one.logged) for one in exchanges_of(row)] == [
        (1, LoggedReply("one", "No, wrong.", COMPLAINT)),
        (3, LoggedReply("two", "And why?", NEUTRAL)),
        (5, LoggedReply("three", "", PRAISE)),
    ]


@pytest.mark.parametrize(
    ("ratings", "setting", "tones"),
    [
        (["1", "3", "5 stars"], [], [COMPLAINT, NEUTRAL, PRAISE]),
        ([0, 1, "N/A"], [], [COMPLAINT, PRAISE, NEUTRAL]),
        ([1, 2, 2], [], [COMPLAINT] * 3),
        ([1, 1, 1], [], [NEUTRAL] * 3),
        ([1, 1, 6], ["tasks.feedback.rating_scale=[6,1]"], [PRAISE, PRAISE, COMPLAINT]),
        ([True, "Thumbs down", False], [], [PRAISE, COMPLAINT, COMPLAINT]),
    ],
)
def test_ratings_are_read_on_the_log_s_scale(plan, tmp_path, ratings, setting, tones):
    log = write_lines(tmp_path / "log.jsonl", [{"prompt": "a", "response": "b", "rating": one} for one in ratings])
    assert [one.logged.tone for one in plan(log, *setting).train.problems] == tones


def test_thumbs_or_stars_may_stand_in_the_feedback_column(plan, tmp_path):
    (log := tmp_path / "log.csv").write_text("prompt,response,feedback\na,b,5\nb,b,1\nc,b,thumbs up\nd,b,42\n")
    found = [(one.logged.tone, one.logged.feedback) for one in plan(log).train.problems]
    assert found == [(PRAISE, ""), (COMPLAINT, ""), (PRAISE, ""), (COMPLAINT, "42")]


def test_bad_rows_are_named_and_the_rest_are_kept(plan, tmp_path, caplog):
    bad = [{"response": "a"}, {"prompt": "a"}, {**LOG[0], "rating": "lots"}, {**LOG[0], "feedback": {"a": 1}}, [1]]
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join([json.dumps(LOG[0]), "{broken", *map(json.dumps, bad), json.dumps(LOG[1])]))
    table = tmp_path / "log.csv"
    table.write_text("prompt,response,feedback\nsay a,b,no,stray\nsay b,b,good\n")
    assert "3 logged replies; 7 left out as bad" in plan(f"[{log},{table}]").describe()
    assert all(place in caplog.text for place in [*(f"line {number}:" for number in range(2, 8)), "log.csv, row 2"])
    with pytest.raises(UserError, match=r"no row to train on.*there is no reply"):
        plan(write_lines(log, [{"prompt": "a"}]))


def test_a_held_out_prompt_never_trains_and_long_prompts_are_left_out(plan, tmp_path):
    rows = [{**LOG[0], "prompt": f"say {number % 50}"} for number in range(100)] + [{**LOG[0], "prompt": "a " * 99}]
    made = plan(write_lines(tmp_path / "log.jsonl", rows), "data.max_prompt_length=60")
    train, held = ({one.messages[0]["content"] for one in part.problems} for part in (made.train, made.validation))
    assert (len(made.train.problems), len(train), len(held), train & held) == (90, 45, 5, set())
    assert "1 over-long" in made.describe()


def test_resuming_notices_changed_feedback(plan, tmp_path):
    first, second = (
        write_lines(tmp_path / "log.jsonl", rows) and identity_of(plan(tmp_path / "log.jsonl")).facts
        for rows in (LOG, [{**LOG[0], "response": "c"}, *LOG[1:]])
    )
    assert [key for key in first if first[key] != second[key]] == ["the data's files", "the log's replies and feedback"]


def test_planning_holds_no_more_for_a_longer_log(plan, tmp_path, monkeypatch):
    for name in ("golf.plan.plan", "golf.plan.feedback_log"):
        monkeypatch.setattr(f"{name}.SAMPLED", 20)

    def held(count):
        with (path := tmp_path / f"{count}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([list(LOG[0]), *([f"say {n}", "b " * 500, "no"] for n in range(count))])
        tracemalloc.start()
        made = plan(path, "method.name=any", "tasks.feedback.held_out=5")
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(made.train.problems) == count - 5
        return size

    assert held(2100) - held(100) < 500_000  # the replies alone are 2,000,000


def logged_problems(prompt, complaints):
    messages = [{"role": "user", "content": prompt}]
    logs = (LoggedReply("I think so.", text, COMPLAINT) for text in complaints)
    return [Problem("feedback", "", messages, None, DataRow({}, ""), logged=logged) for logged in logs]


@pytest.mark.parametrize(
    "prompt",
    [
        "Which desk: Billing, Food and drink, IT?",
        "Choose one of Billing, Food and drink or IT.\nHello",
        "Classify it.\n- Billing: bills, refunds\n- Food and drink\n- IT",
    ],
)
def test_a_complaint_that_names_a_listed_choice_states_the_right_reply(prompt):
    complaints = ["No, billing.", "Not billing, but food and drink", "Wrong desk! Billing", "Billing or IT", "No."]
    problems = logged_problems(prompt, complaints)
    choices = tuple(find_choices(problems))
    assert [named_choice(one.logged, choices) for one in problems] == ["Billing", "Food and drink", "Billing", "", ""]
    assert named_choice(LoggedReply("billing", "Billing is wrong.", COMPLAINT), choices) == ""


def test_a_list_that_is_not_of_choices_gives_no_corrections():
    assert find_choices(logged_problems("Be kind, brief, polite. Hi!", ["More brief.", "Be polite."])) == []
    assert find_choices(logged_problems("Pick one: tea, milk", ["tea", "milk", *["Too long."] * 3])) == []


def test_agreement_rewards_no_empty_or_endless_reply_and_stays_between_0_and_1():
    complained = LoggedReply("a b", "No.", COMPLAINT)
    replies = [Sample("a b"), Sample("a c"), Sample("d"), Sample(""), Sample("d", StopReason.LENGTH)]
    assert [agreement(complained, one).score for one in replies] == [0, 0.5, 1, 0, 0]
    assert agreement(LoggedReply("a", "", COMPLAINT, "d"), Sample("<think>a</think>D.")).parts == {"corrected": 1}
    rng = random.Random(0)
    for _ in range(100):
        old, new = (" ".join(rng.choices("abc", k=rng.randrange(5))) for _ in range(2))
        assert 0 <= agreement(LoggedReply(old, "", rng.choice(list(Tone))), Sample(new)).score <= 1


def test_a_grader_brings_golf_and_without_one_golf_is_refused(plan, tmp_path):
    log = write_lines(tmp_path / "log.jsonl", [row | {"answer": "4"} for row in LOG])
    made = plan(log, "tasks.feedback.grader=math")
    assert (made.run.algorithm.name, made.train.problems[0].task) == ("golf", "math")
    assert made.train.problems[0].logged.feedback == "No, say a."
    with pytest.raises(UserError, match="needs a grader"):
        plan(log, "method=grpo")


@pytest.mark.parametrize(("command", "key"), [("train", "actor_rollout_ref.model.path"), ("sft", "model.path")])
def test_other_tasks_say_that_feedback_is_unused(tiny_folder, tmp_path, command, key):
    log = write_lines(tmp_path / "log.jsonl", LOG)
    done = golf(command, "hardware=cpu", f"{key}={tiny_folder}", f"data.train_files={log}", "--dry-run", status=2)
    assert "`feedback` is unused" in done.stderr and "task=feedback" in done.stderr
