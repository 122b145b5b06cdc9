"""Headless Chromium, kept off the network."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1440,1000",
]
CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")


def start_browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium refuses to start as root with its sandbox on.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    # Given the driver's path, Selenium downloads nothing.
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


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

    def values(self, *selectors):
        return [self.all(selector)[0].get_property("value") for selector in selectors]

    def press(self, key):
        self.browser.switch_to.active_element.send_keys(key)

    def open(self, url):
        self.browser.get("about:blank")
        self.browser.get(url)

    @property
    def scrolled(self):
        return self.browser.execute_script("return scrollY")

    @property
    def question(self):
        return "".join(self.texts(".problem .text"))


@contextmanager
def opened(folder):
    """A real run's report, in a fresh browser. The page must log no error."""
    if not (CHROMIUM and DRIVER):
        pytest.skip("chromium and chromedriver are not on PATH")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with start_browser() as browser:
            browser.get((folder / "report.html").as_uri())
            yield Page(browser)
            assert browser.get_log("browser") == []
