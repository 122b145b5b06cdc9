import pytest

from golf.cli import main
from golf.data.reading import read_rows
from tests.support.runs import write_lines
from tests.support.tiny import save, tiny_model
from tests.tasks.chat.server import Raw
from tests.tasks.reference.support import task_with

WORDS = [f"w{number}" for number in range(10)]


@pytest.fixture
def data(tmp_path):
    def run(source, *arguments, status=0, folder="out"):
        if isinstance(source, list):
            source = write_lines(tmp_path / "rows.jsonl", source)
        settings = ["--set", f"collect.cache_dir='{tmp_path}/cache'", "--set", "collect.retries=0"]
        command = ["data", "bleu", "--train-file", source, "--output-dir", tmp_path / folder, *settings, *arguments]
        assert main([str(part) for part in command]) == status
        files = sorted((tmp_path / folder).glob("bleuberi_*.parquet"))
        return [[task_with().problem(row) for row in read_rows(file)] for file in files]

    return run


def numbered(count, **columns):
    return [{"prompt": str(number), **columns} for number in range(count)]


def numbers(problems):
    return sorted(int(problem.messages[0]["content"]) for problem in problems)


def test_conversations_are_cut_deduplicated_and_held_out(data):
    def turns(*texts):
        return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]

    rows = [{"messages": turns(str(number), reply, "more", "no")} for number in range(20) for reply in "ab"]
    train, val = data(rows)
    assert len(val) == 2 and numbers([*train, *val]) == list(range(20))
    assert {(len(problem.messages), problem.ground_truth) for problem in train} == {(1, ("a", "b"))}


@pytest.mark.parametrize(("mode", "chosen"), [("hard", [0, 1]), ("medium", [4, 5]), ("easy", [8, 9])])
def test_selection_by_the_base_models_score(data, server, mode, chosen):
    server.reply = lambda prompt: " ".join(WORDS[: int(prompt) + 1])
    flags = ["--endpoint-model", "base", "--train-size", 2, "--val-size", 0, "--selection", mode]
    flags += ["--set", "collect.reuse=true"]
    for metric in ("bleu", "rouge"):
        (train,) = data(numbered(10, reference=" ".join(WORDS)), *flags, "--metric", metric)
        assert numbers(train) == chosen
    assert len(server.requests) == 10
    assert {(r["temperature"], r["top_p"], r["max_tokens"]) for r in server.requests} == {(0.7, 0.9, 512)}


def test_a_local_selection_resumes_without_the_model(data, tmp_path, monkeypatch):
    model = save(tiny_model(), tmp_path / "model")
    rows = [{"prompt": f"say {letter}", "reference": f"{letter} is a"} for letter in "abcdefgh"]
    flags = ["--model", model, "--max-tokens", 4, "--train-size", 3, "--val-size", 1]
    hard, val = data(rows, *flags)
    monkeypatch.setattr("golf.tasks.reference.prepare.load_model", None)
    easy, same_val = data(rows, *flags, "--selection", "easy")
    low, high = ([problem.row.fields["extra_info"]["base_score"] for problem in split] for split in (hard, easy))
    assert max(low) <= min(high) and min(low) < max(high) and val == same_val


def test_collecting_resumes_after_an_outage(data, server, capsys):
    server.reply = lambda prompt: f"re {prompt}" if len(server.requests) <= 4 else Raw(503, "down")
    flags = ["--collect", "--ref-models", "strong", "--set", "collect.concurrency=1"]
    assert data(numbered(10), *flags, status=1) == []
    assert f"127.0.0.1:{server.server_port}" in capsys.readouterr().err

    server.requests.clear()
    server.reply = lambda prompt: f"re {prompt}"
    train, val = data(numbered(10), *flags, "--set", "collect.reuse=true")
    assert len(server.requests) == 6 and len(train) == 9
    assert all(problem.ground_truth == (f"re {problem.messages[0]['content']}",) for problem in [*train, *val])


def test_only_what_is_kept_and_missing_is_collected(data, server, tmp_path):
    data(numbered(10, reference="own"), "--collect", "--ref-models", "gold", "a", "--train-size", 3, "--val-size", 0)
    first = tmp_path / "out" / "bleuberi_train.parquet"
    (train,) = data(first, "--collect", "--ref-models", "gold", "a", "b", folder="second")
    assert [request["model"] for request in server.requests] == ["a"] * 3 + ["b"] * 3
    assert train[0].row.fields["extra_info"]["ref_models"] == ["gold", "a", "b"]


def test_a_refused_prompt_is_left_out_and_named(data, server, capsys):
    server.reply = lambda prompt: Raw(400, "filtered") if prompt == "2" else "fine"
    (train,) = data(numbered(4), "--collect", "--ref-models", "strong")
    assert numbers(train) == [0, 1, 3]
    assert "line 3: no reference from strong" in capsys.readouterr().err


def test_long_rows_are_left_out_on_request(data):
    (train,) = data([{"prompt": str(length), "reference": "a" * length} for length in (5, 6)], "--max-characters", 5)
    assert numbers(train) == [5]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--selection", "hard"], "needs the base model"),
        (["--model", "any"], "nothing to select"),
        (["--val-size", 5], "Cannot hold out 5 of 5"),
        (["--train-size", 0], "above 0"),
        (["--ref-models", "other"], "line 1: there is no reference from other"),
        (["--collect"], "no model to collect"),
        (["--collect", "--ref-models", "other"], "No endpoint is set"),
        (["--set", "bleu.ordr=2"], "Did you mean tasks.reference.bleu.order?"),
    ],
)
def test_mistakes_are_explained(data, capsys, flags, message):
    assert data(numbered(5, reference="a"), *flags, status=2) == []
    assert message in capsys.readouterr().err
