import pytest

from golf.evaluation.benchmarks import BENCHMARKS, load_dataset
from golf.evaluation.overrides import Overrides
from golf.tasks.task_set import KNOWN_SOURCES


def test_every_benchmark_has_a_task():
    assert set(BENCHMARKS) <= set(KNOWN_SOURCES)


@pytest.mark.parametrize(
    ("name", "file", "count", "task"),
    [
        ("gsm8k", "gsm8k/test.jsonl", 1319, "math"),
        ("MATH-500", "math500/test.json", 500, "math"),
        ("math500", "verl_parquet/luffy_valid_math.parquet", 500, "math"),
        ("IFEval", "ifeval/input_data.jsonl", 541, "instructions"),
        ("ifbench", "ifbench/IFBench_test.jsonl", 300, "instructions"),
        ("humaneval", "humaneval/HumanEval.jsonl.gz", 164, "code"),
        ("mbpp", "mbpp/sanitized-mbpp.json", 257, "code"),
    ],
)
def test_published_files_load_whole(reference_data, name, file, count, task):
    dataset = load_dataset(f"{name}={reference_data / file}")
    problems = list(map(Overrides().task_set().problem, dataset.rows))
    assert len(problems) == count
    assert {(problem.task, problem.data_source) for problem in problems} == {(task, dataset.name)}


def test_humanevals_own_solutions_pass_through_an_endpoint(run, server, reference_data):
    argument = f"humaneval={reference_data / 'humaneval/HumanEval.jsonl.gz'}"
    programs = {row.fields["prompt"]: row.fields["canonical_solution"] for row in load_dataset(argument).rows}
    server.reply = lambda prompt: next(f"```python\n{a}{b}```" for a, b in programs.items() if a.strip() in prompt)
    summary = run("eval", "endpoint", "--data", argument, "--limit", 4).summary
    assert (summary["sources"]["humaneval"]["pass@1"], summary["problems"]) == (1, 4)
