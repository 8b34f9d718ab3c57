"""The built site, in a real Chromium."""

import io
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect

from runthrough.check.rules import RULES
from runthrough.pages import read_page
from runthrough.plan.steps import Kind
from runthrough.run.batch.selection import runnable_routes
from tests.site.building import PAGES, ROOT, url_of

PHONE = {"width": 360, "height": 740}
LAPTOP = {"width": 1300, "height": 800}
PATIENCE_MS = 30_000
WALKTHROUGHS = [page for page in map(read_page, PAGES) if runnable_routes(page)]

# Pressed from inside the page, since the mouse would take a minute over several hundred buttons.
PRESS_EACH = """async buttons => {
    const copied = [];
    for (const button of buttons.filter(button => button.checkVisibility())) {
        await navigator.clipboard.writeText("nothing was copied");
        button.click();
        copied.push(await navigator.clipboard.readText());
    }
    return copied;
}"""
COPY_BUTTONS = "article [data-clipboard-target]"

# Code scrolls sideways, so a button may cover any text that does not start below it.
CODE_BESIDE_BUTTONS = """buttons => buttons.flatMap(button => {
    const code = document.querySelector(button.dataset.clipboardTarget);
    const text = document.createRange();
    text.selectNodeContents(code);
    const bottom = button.parentNode.getBoundingClientRect().bottom;
    return text.getBoundingClientRect().top >= bottom ? [] : [code.textContent];
})"""
CUT_OFF_CODE = """all => all
    .filter(code => code.checkVisibility() && code.scrollWidth > code.clientWidth)
    .map(code => code.textContent)"""


def choose_tab(window, name):
    window.locator(".tabbed-labels label").filter(has_text=name).first.click()


def chosen_tabs(window):
    labels = "inputs => inputs.map(input => input.labels[0].textContent)"
    return window.locator(".tabbed-set > input:checked").evaluate_all(labels)


def scripts_of(route):
    """What the runner pastes or saves. A button leaves out the last line's end."""
    steps = (step for step in route.plan if (step.is_run or step.kind is Kind.FILE))
    return ["\n".join(line.text for line in step.lines) for step in steps]


def brightness(picture):
    return Image.open(io.BytesIO(picture)).convert("L").resize((1, 1)).getpixel((0, 0))


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: url_of(page.path))
def test_copy_buttons_give_exactly_what_the_runner_runs(window, page):
    routes = runnable_routes(page)
    commands = {block.text.rstrip("\n") for block in page.blocks if block.is_commands}
    ever_run = {script for route in routes for script in scripts_of(route)}
    window.goto(url_of(page.path))
    window.locator(COPY_BUTTONS).first.wait_for(state="attached")
    window.locator("article details").evaluate_all("all => all.forEach(each => each.open = true)")
    for route in routes:
        if any(tab.label.lower() == route.name for tab in page.tabs):
            choose_tab(window, route.name)
        copied = window.locator(COPY_BUTTONS).evaluate_all(PRESS_EACH)
        shown = [block.text.rstrip("\n") for block in page.blocks]
        assert [text for text in copied if text not in shown] == [], route.name
        assert commands.intersection(copied) <= ever_run, route.name
        in_order = iter(copied)
        assert [script for script in scripts_of(route) if script not in in_order] == [], route.name


def test_a_copy_button_works_under_the_mouse(window):
    page = read_page(ROOT / "demos/mtp/README.md")
    window.goto(url_of(page.path))
    window.locator(COPY_BUTTONS).first.click()
    copied = window.evaluate("navigator.clipboard.readText()")
    assert copied == scripts_of(runnable_routes(page)[0])[0]


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_no_copy_button_covers_text(window, size):
    window.set_viewport_size(size)
    window.goto("demos/eagle3/")
    buttons = window.locator(COPY_BUTTONS).filter(visible=True)
    buttons.first.wait_for()
    assert buttons.evaluate_all(CODE_BESIDE_BUTTONS) == []


@pytest.mark.parametrize("demo", sorted(ROOT.glob("demos/*")), ids=lambda folder: folder.name)
def test_every_command_of_a_demo_fits_a_laptops_column(window, demo):
    page = read_page(demo / "README.md")
    window.set_viewport_size(LAPTOP)
    window.goto(url_of(page.path))
    pasted = window.locator("article pre > code").filter(visible=True)
    for route in runnable_routes(page):
        choose_tab(window, route.name)
        shown = {text.strip() for text in pasted.all_text_contents()}
        assert set(scripts_of(route)) <= shown, route.name
        cut_off = {text.strip() for text in pasted.evaluate_all(CUT_OFF_CODE)}
        assert cut_off.intersection(scripts_of(route)) == set(), route.name


def test_a_tab_switches_all_the_others_and_is_remembered(window):
    window.goto("demos/eagle3/")
    assert set(chosen_tabs(window)) == {"Linux"}
    choose_tab(window, "PowerShell")
    assert len(chosen_tabs(window)) > 1 and set(chosen_tabs(window)) == {"PowerShell"}
    for url in ("demos/mtp/", "install/"):
        window.goto(url)
        assert set(chosen_tabs(window)) == {"PowerShell"}


def test_a_step_with_no_docker_tab_shows_its_linux_tab(window):
    window.goto("demos/eagle3/")
    choose_tab(window, "Windows")
    choose_tab(window, "Docker")
    assert set(chosen_tabs(window)) == {"Linux", "Docker"}
    window.goto("demos/mtp/")
    assert set(chosen_tabs(window)) == {"Linux", "Docker"}


@pytest.mark.parametrize(
    ("words", "url"),
    [("multi-token prediction", "demos/mtp/"), ("wrong-mount", "reference/rules/wrong-mount/")],
)
def test_search_finds_a_page(window, address, words, url):
    window.goto("")
    window.get_by_role("textbox", name="Search").press_sequentially(words)
    window.locator(f'.md-search-result__link[href*="{url}"]').first.click()
    window.wait_for_url(f"{address}{url}**")


def test_every_page_fits_a_phone_and_asks_no_other_host(window, address):
    asked, faults = [], []
    window.context.on("request", lambda request: asked.append(request.url))
    window.on("response", lambda reply: reply.status < 400 or faults.append(reply.url))
    window.on("pageerror", faults.append)
    window.set_viewport_size(PHONE)
    widths = {}
    for url in [*map(url_of, PAGES), f"reference/rules/{max(RULES, key=len)}/"]:
        window.goto(url)
        widths[url] = window.evaluate("document.documentElement.scrollWidth")
    assert {url: width for url, width in widths.items() if width > PHONE["width"]} == {}
    assert {urlsplit(url).netloc for url in asked} - {""} == {urlsplit(address).netloc}
    assert faults == []


def test_dark_mode_reaches_the_diagrams_and_is_remembered(window):
    window.goto("demos/eagle3/")
    diagram = window.locator("article img").first
    assert brightness(window.screenshot()) > 160 and brightness(diagram.screenshot()) > 160
    window.get_by_title("Switch to dark mode").click()
    expect(window.get_by_title("Switch to light mode")).to_be_visible(timeout=PATIENCE_MS)
    window.goto("demos/mtp/")
    assert brightness(window.screenshot()) < 96 and brightness(diagram.screenshot()) < 96
