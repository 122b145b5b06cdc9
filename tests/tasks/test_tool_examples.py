"""The example graders that run real tools: where repair would go on from, after each kind of fault."""

import json

import pytest

from golf.core.types import Sample
from golf.method.fault_places import cited_place
from tests.support.runs import ROOT
from tests.tasks.test_fault_places import graded

QUERY = {"query": "select avg(pay) from staff where team = 'legal'"}
MESSAGE = {"prompt": "A table for 4 people at 7pm, please"}
BOOKING = MESSAGE | {"details": json.dumps({"guests": "4 people", "hour": "7pm"})}
CALL = MESSAGE | {"details": json.dumps({"people": "4", "time": "7pm"})}


@pytest.mark.parametrize(
    ("example", "row", "answer", "rest"),
    [
        ("sql", QUERY, "```sql\nSELECT avg(pay) FROM staff WHERE team='legal';\n```", None),
        ("sql", QUERY, "SELECT avg(pay) FROM employees", "employees"),
        ("sql", QUERY, "SELECT avg(salary) FROM staff", "salary) FROM staff"),
        ("sql", QUERY, "Here it is: SELECT 1", "Here it is: SELECT 1"),
        ("sql", QUERY, "DROP TABLE staff", ""),
        ("booking", BOOKING, '{"guests": 4, "hour": "7PM", "day": null}', None),
        ("booking", BOOKING, '{"guests": 4, "hour": "7pm PM"}', '7pm PM"}'),
        ("booking", BOOKING, '{"guests": 4, "time": "7pm"}', 'time": "7pm"}'),
        ("booking", BOOKING, '{"guests": 4}', "}"),
        ("booking", BOOKING, '{"guests": "", "hour": "7pm"}', '", "hour": "7pm"}'),
        ("booking", BOOKING, '{"guests": 4, "hour": "7pm", "day": "x"}', ', "day": "x"}'),
        ("booking", BOOKING, '{"guests": 4, "hour": "7pm", "guests": 4}', ', "guests": 4}'),
        ("calls", CALL, 'book(people=4, time="7pm")', None),
        ("calls", CALL, 'book(people=4, hour="7pm")', 'hour="7pm")'),
        ("calls", CALL, 'book(people=4, time="noon")', 'noon")'),
    ],
)
def test_the_grader_or_its_tool_s_message_places_the_fault(example, row, answer, rest):
    verdict = graded(
        "custom", {"prompt": "?", **row}, answer, custom={"function": f"{ROOT}/examples/{example}.py:grade"}
    )
    assert verdict.passed == (rest is None)
    if rest:
        place = cited_place(Sample(answer), verdict.critique) if verdict.fault_at is None else verdict.fault_at
        assert answer[place:] == rest
