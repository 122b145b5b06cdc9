"""Reading and planning a log."""

import csv
import json
import random
import tracemalloc

import pandas as pd
import pytest

from golf.core.errors import UserError
from golf.core.types import LoggedReply, Sample, StopReason, Tone
from golf.logs.task import agreement
from golf.plan.identity import identity_of
from tests.support.runs import golf, write_lines

PRAISE, COMPLAINT, NEUTRAL, UNREAD = Tone
LOG = [
    {"prompt": "say a", "response": "b", "feedback": "No, say a.", "rating": "down"},
    {"prompt": "say b", "response": "b", "feedback": "Perfect, no changes needed", "rating": "up"},
    {"prompt": "say c", "response": 'c, "d"\ne', "feedback": "", "rating": "--"},
]
EVERY_ROW = "method.neutral_weight=0.1"


def turns(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


@pytest.mark.parametrize("name", ["log.jsonl", "log.json", "log.parquet", "log.csv", "log.tsv"])
def test_every_format_gives_the_same_log(plan, tmp_path, name):
    table, path = pd.DataFrame(LOG).set_axis(["Question", "Reply", " User Feedback", "Thumbs"], axis=1), tmp_path / name
    if "json" in name:
        table.to_json(path, orient="records", lines=name.endswith("l"))
    elif "parquet" in name:
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t" if "tsv" in name else ";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    made = plan(path, EVERY_ROW)
    assert [(one.messages[0]["content"], one.logged) for one in made.train.problems] == [
        (row["prompt"], LoggedReply(row["response"], row["feedback"], tone))
        for row, tone in zip(LOG, (COMPLAINT, PRAISE, NEUTRAL), strict=True)
    ]
    assert "1 liked, 1 disliked" in made.describe()
    assert (made.run.algorithm.name, len(made.batch(1))) == ("hindsight", 3)


def test_only_what_is_known_trains_and_the_plan_says_what_would_unlock_the_rest(plan, tmp_path, server):
    chat = {"messages": turns("Hi", "Hello!", "My invoice is wrong", "b"), "rating": "up"}
    sarcasm = {"prompt": "a", "response": "c", "feedback": "Great, now my order is gone."}
    log = write_lines(tmp_path / "log.jsonl", [chat, sarcasm, LOG[2]])
    alone, read = plan(log), plan(log, "refiner.model=strong")
    assert [one.logged for one in alone.train.problems] == [LoggedReply("b", "", PRAISE)]
    assert "the words on 2 replies are unused; a model can read them: set refiner.model" in alone.describe()
    assert [(one.logged.text, one.logged.tone) for one in read.train.problems] == [
        ("Hello!", UNREAD),
        ("b", PRAISE),
        ("c", UNREAD),
    ]
    with pytest.raises(UserError, match=r"no rating and no correction.*refiner\.model.*Unused columns: mood"):
        plan(write_lines(log, [sarcasm | {"mood": 3}]))


def rated(path, ratings, column="rating"):
    return write_lines(path / "log.jsonl", [{"prompt": "a", "response": "b", column: one} for one in ratings])


@pytest.mark.parametrize(
    ("ratings", "setting", "tones"),
    [
        (["1", "3", "5 stars"], [], [COMPLAINT, NEUTRAL, PRAISE]),
        ([0, 1, "N/A"], [], [COMPLAINT, PRAISE, NEUTRAL]),
        (["4/10", "5/10", "1/10"], [], [COMPLAINT, NEUTRAL, COMPLAINT]),
        ([-1, -1], [], [COMPLAINT] * 2),
        ([1, 1, 6], ["tasks.feedback.rating_scale=[6,1]"], [PRAISE, PRAISE, COMPLAINT]),
        ([True, "Thumbs down", False], [], [PRAISE, COMPLAINT, COMPLAINT]),
        ([55, *[1, 5] * 50], [], [COMPLAINT, PRAISE] * 50),
    ],
)
@pytest.mark.parametrize("column", ["rating", "stars", "user_rating"])
def test_ratings_are_read_on_the_log_s_scale(plan, tmp_path, ratings, setting, tones, column):
    assert [
        one.logged.tone for one in plan(rated(tmp_path, ratings, column), EVERY_ROW, *setting).train.problems
    ] == tones


@pytest.mark.parametrize("ratings", [[1, 2, 2], [1, 1, 1], [2, 6]])
def test_an_open_scale_is_refused(plan, tmp_path, ratings):
    with pytest.raises(UserError, match="rating_scale"):
        plan(rated(tmp_path, ratings))


def test_thumbs_may_stand_in_the_feedback_column_but_a_lone_number_there_is_a_comment(plan, tmp_path):
    made = plan(rated(tmp_path, ["thumbs up", "7", "No.", "👎"], "feedback"))
    assert [one.logged.tone for one in made.train.problems] == [PRAISE, COMPLAINT]


@pytest.mark.parametrize("nothing", ["NA", "NULL", "N/A", "NaN", "-"])
def test_a_placeholder_is_no_correction(plan, tmp_path, nothing):
    (log := tmp_path / "log.csv").write_text(f"prompt,response,rating,correction\na,b,up,{nothing}\na,b,,c\n")
    assert [one.logged for one in plan(log).train.problems] == [
        LoggedReply("b", "", PRAISE),
        LoggedReply("b", "", COMPLAINT, "c"),
    ]


def test_bad_rows_are_named_and_the_rest_are_kept(plan, tmp_path, caplog):
    bad = [{"response": "a"}, {"prompt": "a"}, {**LOG[0], "rating": "lots"}, {**LOG[0], "response": "a" * 300_000}, [1]]
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join([json.dumps(LOG[0]), "{broken", *map(json.dumps, bad), json.dumps(LOG[1])]))
    table = tmp_path / "log.csv"
    table.write_text("prompt,response,rating\nsay a,b,no,stray\nsay b,b,good\n")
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
    for name in ("golf.plan.plan", "golf.plan.logs"):
        monkeypatch.setattr(f"{name}.SAMPLED", 20)

    def held(count):
        with (path := tmp_path / f"{count}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([list(LOG[0]), *([f"say {n}", "b " * 500, "no", "down"] for n in range(count))])
        tracemalloc.start()
        made = plan(path, "method.name=any", "tasks.feedback.held_out=5")
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(made.train.problems) == count - 5
        return size

    assert held(2100) - held(100) < 500_000  # the replies alone are 2,000,000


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
