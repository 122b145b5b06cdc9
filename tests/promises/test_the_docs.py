"""Runs the fenced commands of the manual, with the tiny model, and follows its links. migrating.md has its own test."""

import re
import shlex

import pytest

from golf.cli import main
from tests.support.runs import ROOT, write_lines

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", ["start", "tasks", "algorithms"])
def test_each_command_runs(name, tiny_folder, tmp_path, monkeypatch, capfd):
    page = (ROOT / "docs" / f"{name}.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write_lines(tmp_path / "words.jsonl", [{"prompt": f"say {word}", "word": word} for word in "ab"])
    for file, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / file).write_text(code)
    commands = "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).splitlines()
    assert commands
    for command in commands:
        assert main([*shlex.split(command)[1:], f"actor_rollout_ref.model.path={tiny_folder}"]) == 0, capfd.readouterr()


def test_the_first_example_of_grading_prints_what_it_says(tmp_path, capsys):
    row, printed = re.search(r"\$ echo '(.*)' > rows.jsonl\n.*\n(.*\n)", (ROOT / "docs/tasks.md").read_text()).groups()
    (tmp_path / "rows.jsonl").write_text(row)
    assert (main(["score", str(tmp_path / "rows.jsonl")]), capsys.readouterr().out) == (0, printed)


def test_the_example_of_a_log_trains(tiny_folder, tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text(
        re.search(r"```csv\n(.*?)```", (ROOT / "docs/feedback.md").read_text(), re.DOTALL)[1]
    )
    model = f"actor_rollout_ref.model.path={tiny_folder}"
    assert main(["train", "task=feedback", "hardware=cpu", model, f"data.train_files={log}", "--preview"]) == 0
    assert "trains user_correction 1, by a user: loss likelihood" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|\n\n(?: {4}[^\n]*\n+)+", "\n", page.read_text())  # code holds no links
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], file
