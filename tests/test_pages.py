"""The HTML pages, driven in headless Chromium as a user would. Only CI insists on having the browser."""

import os
import shutil
from pathlib import Path

import ipupy as ipu
import numpy as np
import planted
import pytest
from helpers import Rig, idle
from ipupy.__main__ import main
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

NAME = '</script><img src=x onerror="alert(1)">&amp;$data'
SAVED = Path(__file__).with_name("saved")


class Browser:
    def __init__(self, driver, folder):
        self.driver, self.path = driver, folder / "page.html"

    def open(self, report=None):
        if report is not None:
            report.to_html(self.path)
        self.driver.get(self.path.as_uri())
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.errors() or self.all("body[data-ready]"))

    def errors(self):
        """A script's failure is logged, and so is any attempt to load something."""
        assert self.driver.get_log("browser") == []

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def column(self, table, number=1):
        return [cell.text for cell in self.all(f"{table} td:nth-child({number})")]

    def click(self, selector, text):
        next(each for each in self.all(selector) if each.text == text).click()

    def point(self, selector, x, y):
        """Moves the mouse to a point that is given from an element's top left corner."""
        target = self.one(selector)
        x, y = x - target.size["width"] / 2, y - target.size["height"] / 2
        return ActionChains(self.driver, duration=0).move_to_element_with_offset(target, round(x), round(y))


@pytest.fixture(scope="module")
def driver():
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("the pages are not tested without chromium and chromedriver: install chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox does not start as root, which is how CI runs.
    for argument in "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1440,1000":
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


@pytest.fixture
def browser(driver, tmp_path):
    browser = Browser(driver, tmp_path)
    yield browser
    browser.errors()


def test_the_first_screen_shows_the_overloaded_tile(browser):
    browser.open(planted.overloaded_tile())
    finding, worst = browser.one("#findings li"), browser.one("#cycles-map tbody tr")
    assert all(words in finding.text for words in ("tile 777", "planted.py:", "Spread the step"))
    assert worst.text.split()[:2] == ["777", "300,600"]
    assert max(each.rect["y"] + each.rect["height"] for each in (finding, worst)) < 700
    browser.click("#findings button", "Show")
    assert browser.column("#steps .chosen") == ["/layer/0/work"]
    assert browser.column("#tile-steps", 2) == ["300,000", "600"]
    assert (browser.column("#tile-variables"), browser.column("#tile-variables", 2)) == (["x"], ["400"])


def test_a_step_shows_its_tiles_and_a_tile_its_steps(browser):
    browser.open(planted.overloaded_tile())
    browser.click("#steps td", "/layer/1/tidy")
    assert browser.column("#cycles-map", 2) == ["600"] * 5
    # The die is 32 tiles of 6.875 pixels wide, in a margin of 8. Tile 0 is at the left, above the fabric.
    browser.point("#cycles-map canvas", 8 + 0.5 * 6.875, 8 + 22.5 * 6.875).click().perform()
    assert browser.one("#tooltip").text == "tile 0: 600 cycles"
    assert browser.one("#tile h3").text == "Tile 0, on IPU 0"
    assert browser.column("#tile-steps", 2) == ["6,000", "600"]
    browser.one("#clear").click()
    browser.one("#tile-number").send_keys("777", Keys.ENTER)
    browser.click("#tile-variables td", "x")
    assert browser.column("#memory-map", 2) == ["400"] * 5


def test_steps_are_sorted_searched_and_grouped(browser):
    browser.open(planted.overloaded_tile())
    assert browser.column("#steps") == ["/layer/0/work", "/layer/1/tidy", "sync"]
    browser.click("#steps th button", "cycles")
    assert browser.column("#steps") == ["sync", "/layer/1/tidy", "/layer/0/work"]
    Select(browser.one("#group-by")).select_by_value("node")
    assert browser.column("#steps") == ["/layer/0", "/layer/1", "(none)"]
    browser.one("#step-search").send_keys("LAYER 1")
    assert (browser.column("#steps"), browser.column("#steps", 4)) == (["/layer/1"], ["600"])
    browser.click("#steps td", "/layer/1")
    assert browser.column("#cycles-map", 2) == ["600"] * 5


def test_the_timeline_shows_a_pipeline_filling(browser):
    browser.open(planted.stages([100_000] * 3, turns=4, trace=True).engine.estimate())
    # Four turns through three stages take six slots. The lanes are 40 pixels high, after labels of 48.
    slot = (browser.one("#timeline").size["width"] - 48) / 6

    def step_at(ipu, slots):
        browser.point("#timeline", 48 + slots * slot, 40 * ipu + 20).perform()
        return browser.one("#tooltip").text.partition("\n")[0]

    assert [step_at(ipu, 0.5) for ipu in range(3)] == ["stage 0", "", ""]
    assert [step_at(ipu, 2.5) for ipu in range(3)] == ["stage 0", "stage 1", "stage 2"]
    assert [step_at(ipu, 5.5) for ipu in range(3)] == ["", "", "stage 2"]
    browser.point("#timeline", 48 + 5.5 * slot, 100).click().perform()
    assert browser.one("#cycles-map [aria-pressed=true]").text == "2"
    browser.point("#timeline", 48 + 2.2 * slot, 20).click_and_hold().move_by_offset(50, 0).release().perform()
    assert step_at(2, 0.5) == "stage 2"
    browser.one("#zoom-out").click()
    assert step_at(2, 0.5) == ""
    Select(browser.one("#timeline-mode")).select_by_value("timeline")
    step_at(0, 0.5)
    assert "2,400,000 cycles in 4 executions" in browser.one("#tooltip").text


def test_a_graph_that_does_not_fit(browser):
    browser.open(planted.overflow([2] * 4).memory)
    assert '"big" takes 1,600,000 bytes on tile 2' in browser.one("#findings").text
    assert (browser.column("#memory-map"), browser.one("#timeline").is_displayed()) == (["2"], False)


def test_a_comparison(browser, tmp_path):
    a, b = str(tmp_path / "a.json"), str(tmp_path / "b.json")
    planted.overloaded_tile(NAME).save(a)
    planted.overloaded_tile(NAME, heavy=1000).save(b)
    assert main(["compare", a, b, "--html", b]) == 1
    assert main(["compare", a, b, "--html", str(browser.path)]) == 0
    browser.open()
    first = [cell.text for cell in browser.all("#steps tbody tr:first-child td")]
    assert first[:5] == [f"compute '/layer/0/{NAME}'", "300,000", "6,000", "-294,000", "-98.0%"]
    assert (len(browser.all(".findings li")), len(browser.all(".all-clear")), browser.all("img")) == (
        1,
        1,
        [],
    )
    browser.one("#step-search").send_keys("tidy")
    assert browser.column("#steps", 4) == ["0"]


def test_names_stay_text(browser):
    browser.open(planted.overloaded_tile(NAME))
    browser.click("#findings button", "Show")
    assert browser.column("#steps")[0] == browser.column("#tile-steps")[0] == f"/layer/0/{NAME}"
    assert browser.all("img") == []


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_every_saved_sample_opens(browser, path):
    assert main(["report", str(path), "--html", str(browser.path)]) == 0
    browser.open()
    browser.one("#memory-map tbody tr").click()
    assert browser.one("#tile h3").text.startswith("Tile ")
    for row in browser.all("#steps tbody tr")[:1]:
        row.click()
        assert ("does not have" in browser.one("#cycles-map").text) == path.stem.endswith("v1")


def test_an_empty_program(browser):
    browser.open(ipu.Engine(ipu.Graph(ipu.Device.create_cpu_device()), ipu.Sequence(), trace=True).estimate())
    assert browser.one("#findings").text.startswith("No findings")


def test_64_ipus_whose_tiles_all_differ_stay_under_10_mb(browser):
    rig, random = Rig(1472, num_ipus=64), np.random.default_rng(0)
    tiles, body = np.arange(64 * 1472), ipu.Sequence()
    for _ in range(12):
        step = rig.graph.add_compute_set()
        estimates = random.integers(1, 10_000, tiles.size)
        rig.graph.add_vertices(step, idle, {}, tiles=tiles, perf_estimate=estimates)
        body.add(ipu.Execute(step))
    browser.open(rig.compile(ipu.Repeat(1000, body), trace=True).estimate())
    assert browser.path.stat().st_size < 10**7
    assert len(browser.all("#cycles-map .ipus button")) == 64
    assert "The trace was full" in browser.one("#timeline-note").text
