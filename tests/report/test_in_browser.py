import math

import pytest

from golf.method.records import Scaffold
from golf.report import page as report_page
from tests.report.browser import CHROMIUM, DRIVER, start_browser
from tests.report.synthetic import group, learning, played, write_run

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="chromium and chromedriver are not on PATH")


class Page:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.browser.execute_script(script, selector)

    def choose(self, select, value):
        self.all(f'{select} option[value="{value}"]')[0].click()


@pytest.fixture(scope="module")
def browser():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with start_browser() as browser:
            yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(*runs):
        report_page.write_report(runs, tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return Page(browser)

    yield show
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_runs_are_overlaid_on_any_axis(show, tmp_path):
    page = show(write_run(tmp_path / "golf", learning(8, 4)), write_run(tmp_path / "grpo", [[group([0, 1])]] * 8))
    assert len(page.all("#main-charts .chart")) == 6

    def ends():
        return [line.rect["x"] + line.rect["width"] for line in page.all("#main-charts .chart:first-child path")]

    assert ends()[0] == pytest.approx(ends()[1], abs=2)
    page.choose("#axis", "rollouts")
    assert ends()[0] > ends()[1] + 100
    page.all("#legend input")[0].click()
    assert len(ends()) == 1


def test_a_click_on_a_curve_opens_that_steps_groups(show, tmp_path):
    page = show(write_run(tmp_path / "run", learning(8, 3)))
    page.all("#main-charts svg")[0].click()
    assert len(page.all("#group-list button")) == 3
    assert "step 4" in page.texts(".problem")[0]
    assert "step 4" in page.texts(".tip")[0]


def test_a_rescued_group_stands_side_by_side(show, tmp_path):
    page = show(write_run(tmp_path / "run", [[group([1, 1]), group([0, 0], [0, 1])]]))
    page.choose("[name=kind]", "rescued")
    attempts, prompt, refinements, scaffold = page.texts(".column")
    assert "It is 42." in attempts and "Here is feedback" in prompt and "1 of 2 passed" in refinements
    assert "refinement 2 replaces attempt 2" in scaffold
    assert len({column.rect["y"] for column in page.all(".column")}) == 1


def test_a_teachers_answer_is_shown_in_its_reserved_slot(show, tmp_path):
    taught = group([0, 0])
    taught.targets, taught.scaffolds = played([1], "six sevens"), {2: Scaffold(0, "six sevens", [1], 1.0)}
    _attempts, targets, scaffold = show(write_run(tmp_path / "run", [[taught]])).texts(".column")
    assert "six sevens" in targets and "target 1 takes a reserved slot" in scaffold


def test_filters_combine_and_tool_turns_are_shown(show, tmp_path):
    call = {"function": {"name": "multiply", "arguments": {"a": 6}}}
    turns = [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": "Forty-two"}]
    groups = [group([1, None]), group([1, 0], source="calculator", messages=turns), group([1, 0])]
    page = show(write_run(tmp_path / "run", [groups, groups]))
    assert page.texts("#matches") == ["6 groups"]
    page.all("[name=text]")[0].send_keys("FORTY")
    page.choose("[name=step]", 2)
    assert page.texts("#matches") == ["1 group"]
    assert (page.texts(".call")[0], page.texts(".tool")[0]) == ('multiply({"a": 6})', "Forty-two")
    page.choose("[name=source]", "math")
    assert page.texts("#matches, #group") == ["0 groups", ""]


def test_markup_in_a_models_text_stays_text(show, tmp_path):
    text = '</script><!--<script><img id="added"><b id="added">$data ${script} &amp; \u2028 日本語'
    groups = [group([0], [1], source=text, text=text, prompt=text)]
    page = show(write_run(tmp_path / '<i id="added">', [groups], {f"golf/reward/{text}": 1}))
    page.all("#more summary")[0].click()
    assert page.texts(".answer") == [text, text]
    assert page.all("#added") == []


def test_runs_that_have_next_to_nothing_still_open(show, tmp_path):
    empty = write_run(tmp_path / "empty", [])
    (empty / "metrics.jsonl").write_text("")
    broken = write_run(tmp_path / "broken", [[group([None])]], {"actor/entropy": math.nan})
    for runs in ([empty], [write_run(tmp_path / "step 0", [])], [empty, broken]):
        page = show(*runs)
        assert "No training step yet" in page.texts("#findings")[0]
        assert page.texts("#sampled") == ["This run has recorded no groups."]


def test_the_page_says_what_it_sampled_and_lists_more_on_request(show, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "ROOM_FOR_GROUPS", 250_000)
    page = show(write_run(tmp_path / "run", learning(50, 10, n=2)))
    assert "of the 400 groups in 40 evenly spread steps, out of 50 steps" in page.texts("#sampled")[0]
    page.all("#group-list button:last-child")[0].click()
    assert page.texts("#matches") == [f"{len(page.all('#group-list .excerpt'))} groups"]
