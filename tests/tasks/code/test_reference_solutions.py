import pytest

from golf.data.reading import read_rows
from golf.tasks.code.layouts import read_problem
from tests.tasks.code.support import grade_all

# The function still runs, but its answer is spoilt.
SPOILER = """
def _spoilt(*arguments, _right={name}):
    answer = _right(*arguments)
    if isinstance(answer, bool):
        return not answer
    return answer * 2 + 1.5 if isinstance(answer, int | float) else None if answer else "something"
{name} = _spoilt
"""


@pytest.mark.parametrize(
    ("file", "columns", "count"),
    [
        ("humaneval/HumanEval.jsonl.gz", ["prompt", "canonical_solution"], 164),
        ("mbpp/sanitized-mbpp.json", ["code"], 427),
    ],
)
def test_references_pass_and_broken_versions_fail(reference_data, file, columns, count):
    rows = read_rows(str(reference_data / file))
    pairs = []
    for data in rows:
        program = "".join(data.fields[column] for column in columns)
        pairs.append((data, [program, program + SPOILER.format(name=read_problem(data).ground_truth.function)]))
    # MBPP's task 123 needs half of the default limit on a fast core, and this test is not about the machine's speed.
    results = list(zip(rows, grade_all(pairs, time_limit=120), strict=True))

    assert len(results) == count
    assert [(data.origin, right.critique) for data, (right, _) in results if not right.passed] == []
    assert [data.origin for data, (_, broken) in results if broken.passed] == []
    assert [broken.critique for _, (_, broken) in results if "Last call" not in broken.critique] == []
