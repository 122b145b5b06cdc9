import math
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from golf.core.types import Verdict
from golf.method.records import Scaffold
from golf.report import page as report_page
from golf.run.folder import RunFolder
from tests.report.browser import CHROMIUM, DRIVER, Page, start_browser
from tests.report.synthetic import group, learning, played, refined, write_run

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="chromium and chromedriver are not on PATH")


DOWN, RIGHT = "\ue015", "\ue014"  # WebDriver's arrow keys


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


@pytest.fixture
def two_runs(show, tmp_path):
    """Each group's question names its run, its step and its place."""

    def steps(name):
        for step in range(1, 9):
            yield [group([0, place], [0, 1], prompt=f"{name} {step} {place}") for place in (0, 1)]

    return show(*(write_run(tmp_path / name, steps(name)) for name in ("one", "two & #2")))


def test_the_first_and_latest_replies_stand_side_by_side_as_text(show, tmp_path):
    run = write_run(tmp_path / "log", learning(2, 4))
    for step, reply in [(0, "<b>before</b>"), (1, "between"), (10, "after")]:
        record = {"origin": "row 1", "prompt": "hi", "logged": "sent", "feedback": "No.", "reply": reply, "score": None}
        RunFolder(run).add_replies(step, [record])
    page = show(run)
    assert page.texts("#replies td") == ["hi", "sent", "No.", "<b>before</b>", "after"]
    page.all("#replies summary")[0].click()
    page.browser.refresh()
    page.all("[name=text]")[0].send_keys("BEFORE")
    assert page.texts("#replies details[open] mark") == ["before"]
    page.press("?")
    assert page.texts("#replies td") == []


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
    attempts, prompt, refinements, scaffold, _rows = page.texts(".column")
    assert "It is 42." in attempts and "Here is feedback" in prompt and "1 of 2 passed" in refinements
    assert "refinement #2 replaces attempt #2" in scaffold
    assert len({column.rect["y"] for column in page.all(".column")[:4]}) == 1


def test_a_teachers_answer_is_shown_in_its_reserved_slot(show, tmp_path):
    taught = group([0, 0])
    taught.targets, taught.scaffolds = (
        played([1], "six sevens"),
        {2: Scaffold(0, "six sevens", [1], 1.0, (), "teacher")},
    )
    _attempts, targets, scaffold, _rows = show(write_run(tmp_path / "run", [[taught]])).texts(".column")
    assert "six sevens" in targets and "a teacher's answer takes a reserved slot" in scaffold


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
    assert "of about 500 groups, from 40 evenly spread steps of 50" in page.texts("#sampled")[0]
    page.all("#group-list button:last-child")[0].click()
    assert page.texts("#matches") == [f"{len(page.all('#group-list .excerpt'))} groups"]


def test_choices_outlast_a_reload_and_leaving_and_back_undoes_them(two_runs):
    page, controls = two_runs, ("#axis", "[name=run]", "[name=step]")
    page.all("#legend input")[0].click()
    page.all("#more summary")[0].click()
    for control, value in zip(controls, ("tokens", "two & #2", "3"), strict=True):
        page.choose(control, value)
    for leave in (page.browser.refresh, lambda: (page.browser.get("about:blank"), page.browser.back())):
        leave()
        assert (page.values(*controls), page.question) == (["tokens", "two & #2", "3"], "two & #2 3 0")
        assert page.all("#more-charts svg")[0].get_attribute("aria-label").endswith("by tokens")
        assert len(page.all("#main-charts .chart:first-child path")) == 1
    page.browser.back()
    page.browser.back()
    assert (page.values(*controls), page.question) == (["tokens", "one", ""], "one 1 0")


def test_a_link_opens_its_group_and_never_another(two_runs):
    page = two_runs
    page.choose("[name=run]", "two & #2")
    page.all("#group-list button")[5].click()
    link = page.all(".problem a")[0].get_property("href")
    assert link == page.browser.current_url
    page.open(link)
    assert page.question == "two & #2 3 1" and page.scrolled > 0
    for fragment in ("run=gone&group=3.2", "group=99.1&axis=nonsense&smoothing=-4&text=(["):
        page.open(f"{link.partition('#')[0]}#{fragment}")
        assert page.texts("#group") == ["The linked group is not in this report."]
        assert page.values("#axis", "[name=run]") == ["step", "one"]
        assert ("no run named gone" in page.texts("#sampled")[0]) == ("gone" in fragment)
    page.browser.execute_script("scrollTo(0, 0)")
    page.browser.get(link)  # in the open tab
    WebDriverWait(page.browser, 10, 0.05).until(lambda _: page.scrolled)
    assert page.texts(".problem .run-name") == ["two & #2"]


def test_filters_match_the_curves_and_stay_when_the_run_changes(two_runs):
    page = two_runs
    page.choose("[name=kind]", "all-fail")
    page.choose("[name=step]", 2)
    page.choose("[name=run]", "two & #2")
    assert (page.texts("#group-list .badge"), page.question) == (["Rescued"], "two & #2 2 0")
    assert page.texts("[value=all-fail]") == ["All-fail groups (8)"]
    assert any(caption.startswith("All-fail groups") for caption in page.texts("figcaption"))


def test_the_arrow_keys_work_after_a_click_on_a_point(two_runs):
    two_runs.all("#main-charts svg")[0].click()
    seen = [two_runs.question]
    for key in (DOWN, RIGHT):
        two_runs.press(key)
        seen.append(two_runs.question)
    assert seen == ["one 4 0", "one 4 1", "one 5 0"]


def test_the_arrow_keys_work_after_a_click_on_a_group_and_after_a_reload(two_runs):
    two_runs.all("#group-list button")[2].click()
    two_runs.press(DOWN)
    two_runs.browser.refresh()
    two_runs.press(DOWN)
    assert two_runs.question == "one 3 0"


def test_a_click_on_a_curve_clears_a_filter_that_would_leave_nothing(show, tmp_path):
    page = show(write_run(tmp_path / "run", [[group([0, 0], [0, 1])], *[[group([1, 1])]] * 7]))
    page.choose("[name=kind]", "rescued")
    page.all("#main-charts svg")[0].click()
    assert page.texts("#matches") == ["1 group"]


def test_the_commonest_critiques_show_which_faults_were_learnt_away(show, tmp_path):
    def criticised(*critiques):
        made = group([0] * len(critiques))
        made.attempts = replace(made.attempts, grades=[Verdict(0, False, text) for text in critiques])
        return [made]

    steps = [criticised(f"Line {step}: `x{step}` is unknown.", "Too long." if step < 2 else "") for step in range(4)]
    page = show(write_run(tmp_path / "run", steps))
    assert page.texts("#critiques td") == [
        *("Line …: … is unknown.", "remains", "50%", "50%", "50%", "50%"),
        *("Too long.", "gone", "50%", "50%", "0%", "0%"),
    ]
    page.all("#critiques button")[1].click()
    assert page.texts("#matches") == ["2 groups"]


@pytest.mark.parametrize("width", [1024, 1280])
def test_no_heading_and_no_total_is_cut_off(show, browser, tmp_path, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        show(*(write_run(tmp_path / f"math_{name}_starter_seed0", [[group([0, 0], [0, 1])]]) for name in ("a", "b")))
        boxes = "[...document.querySelectorAll('header .scroll, figcaption, h3')]"
        assert browser.execute_script(f"return {boxes}.filter((one) => one.scrollWidth > one.clientWidth)") == []
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_tap_reads_a_curve_s_value(show, browser, tmp_path):
    page = show(write_run(tmp_path / "run", learning(8, 3)))
    box = page.all("#main-charts svg")[0].rect
    for kind, points in [("touchStart", [{"x": box["x"] + 200, "y": box["y"] + 50}]), ("touchEnd", [])]:
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tip = WebDriverWait(browser, 10, 0.05).until(lambda _: page.all(".tip.tappable"))[0]
    assert "step" in tip.text and not page.scrolled


def test_a_log_that_the_release_trained_on_shows_nothing_as_passed(show, tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "promises/format_1/stored_feedback/logged", tmp_path / "run")
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("@FOLDER@", str(tmp_path)))
    page = show(run)
    assert page.texts(".column .badge")[:2] == ["disliked", "not checked"]
    assert not re.search("passed|Rescued|All-fail|Reward|Entropy", page.all("body")[0].text)


def test_hovering_gives_the_mean_the_raw_value_and_the_axis_figure(show, tmp_path):
    from selenium.webdriver import ActionChains

    page = show(write_run(tmp_path / "run", [[group([1, 1] if step == 4 else [0, 0])] for step in range(1, 9)]))
    page.choose("#smoothing", 5)
    page.choose("#axis", "rollouts")
    ActionChains(page.browser, duration=0).move_to_element(page.all("#main-charts svg")[0]).perform()
    assert page.texts(".tip")[0] == "run 0.2 mean of 5 steps, 1 at this one · 8 rollouts · step 4"


def test_the_refinement_prompt_is_searched_and_the_page_stays_still(show, tmp_path):
    page = show(write_run(tmp_path / "run", [[group([1, 1]), refined(["a long answer", "short"], [0, 0])]]))
    page.browser.execute_script("document.getElementById('groups').scrollIntoView()")
    before = page.scrolled
    page.all("[name=text]")[0].send_keys("attempt 1 (SCORE")
    assert page.texts("#matches, mark") == ["1 group", "Attempt 1 (score"]
    assert "#1failed · 0quoted as “Attempt 2”" in page.texts(".column")[0]
    page.press("?")
    assert (page.texts("#matches"), page.scrolled) == (["0 groups"], before)


def test_on_a_phone_the_validation_stands_next_to_a_long_name(show, browser, tmp_path):
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        page = show(*(write_run(tmp_path / (name * 90), learning(2, 2), {"golf/val_reward": 0.5}) for name in "ab"))
        cell = page.all("#runs td")[1]
        assert cell.text == "0.25 → 0.5" and cell.rect["x"] + cell.rect["width"] < 375
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_folder_that_the_release_stored_opens_with_its_quoted_attempts(show, tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "promises/format_1/stored/run", tmp_path / "run")
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("@FOLDER@", str(tmp_path)))
    page = show(run)
    assert page.texts("#matches") == ["4 groups"]
    assert page.texts(".column")[0].count("quoted as “Attempt 1”") == 2
