"""Which alternatives a page offers, and what `check` makes of a fault on only some."""

import pytest

from runthrough.pages import parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.batch.selection import runnable_routes
from tests.runthrough.checked import block, findings_of, found


def ways(text):
    """Each route's commands."""
    routes = runnable_routes(parse_page(text))
    return [[line.text for step in route.steps for line in step.lines] for route in routes]


def tab(label, script):
    return f"/// tab | {label}\n{block(script)}///\n"


def serve(model, port=8000):
    return block(f"vllm serve acme/{model} --port {port}")


def ask(model, port=8000):
    body = f"""'{{"model": "acme/{model}", "prompt": "Hi"}}'"""
    return block(f"curl localhost:{port}/v1/completions --json {body}")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("## Option 1: local\n", "## Option 2: remote\n"),
        ("## Method A\n", "## METHOD B\n"),
        ("## Install with pip\n", "## Build from source\n"),
        ("## The usual way\n", "## Alternatively\n"),
        ("**Option 1**\n\n", "**Option 2**\n\n"),
        ("**Using the Docker image**\n", "**On bare metal (Windows or Linux):**\n"),
        ("**CPU**\n", "**Note**\nIt is slow.\n\n**NVIDIA GPU**\nIt is quick.\n"),
        ("## Run on CPU\n", "## Run on an AMD GPU (ROCm)\n"),
        (
            "<!-- runthrough: alternative -->\n## Red\n",
            "<!-- runthrough: alternative -->\n## Blue\n",
        ),
        ("<!-- runthrough: alternative -->\n", "Or:\n\n<!-- runthrough: alternative -->\n"),
    ],
)
def test_a_reader_takes_one_alternative_and_the_steps_around_it(first, second):
    page = f"# Page\n{block('before')}{first}{block('one')}{second}{block('two')}"
    page += f"## End\n{block('after')}"
    assert ways(page) == [["before", "one", "after"], ["before", "two", "after"]]


@pytest.mark.parametrize(
    "page",
    [
        f"## Step 1\n{block('one')}## Step 2\n{block('two')}",
        f"## Options\n{block('one')}## Methods\n{block('two')}",
        f"## Install with pip\n{block('one')}## Test from source\n{block('two')}",
        f"## Formats\n{block('one')}## Alternative output formats\n{block('two')}",
        f"## Export on a GPU\n{block('one')}## Serve on a CPU\n{block('two')}",
        f"**Install**\n{block('one')}**Serve**\n{block('two')}",
        tab("Terminal 1", "one") + tab("Terminal 2", "two"),
        tab("Server", "one") + tab("Client", "two"),
        f"## Option 1\n<!-- runthrough: in-order -->\n{block('one')}## Option 2\n{block('two')}",
    ],
)
def test_without_evidence_a_page_is_read_in_order(page):
    assert ways(page) == [["one", "two"]]


def test_choices_move_on_together_so_the_routes_do_not_multiply():
    page = "Next:\n".join("".join(tab(f"{name}{n}", f"{name}{n}") for n in "123") for name in "abc")
    assert ways(page) == [[f"{name}{n}" for name in "abc"] for n in "123"]


def test_tabs_with_the_same_labels_go_together_in_any_order():
    page = tab("X", "x1") + tab("Y", "y1") + "Then:\n" + tab("Y", "y2") + tab("X", "x2")
    assert ways(page) == [["x1", "x2"], ["y1", "y2"]]


def test_a_choice_within_an_alternative_is_followed_too():
    page = f"## Option 1\n{block('one')}## Option 2\n{tab('X', 'x')}{tab('Y', 'y')}"
    assert ways(page) == [["one"], ["x"], ["y"]]


def test_a_bold_line_holds_the_tabs_below_it_and_not_what_follows_them():
    page = "".join(f"**{d}**\n\n{tab('X', d + 'x')}{tab('Y', d + 'y')}\n" for d in ("cpu", "gpu"))
    assert ways(f"{page}Then:\n{block('end')}") == [
        [name, "end"] for name in ("cpux", "cpuy", "gpux", "gpuy")
    ]


def test_a_bold_line_within_an_option_does_not_end_it():
    page = f"Option 1\n{block('a')}**Check**\n{block('b')}Option 2\n{block('c')}"
    assert ways(page) == [["a", "b"], ["c"]]


def test_the_released_routes_still_hold_every_block():
    (route,) = Walkthrough(parse_page(tab("X", "x") + tab("Y", "y"))).systems
    assert [step.script for step in route.steps] == ["x\n", "y\n"]


def test_servers_on_one_port_are_no_choice():
    assert len(ways(f"## Small\n{serve('a')}## Large\n{serve('b')}")) == 1


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ((8000, 8000), []),
        ((8000, 9000), ["11 broken-alternative?"]),
        ((9000, 9001), ["11 wrong-port"]),
    ],
)
def test_a_fault_on_only_some_alternatives_is_a_warning(ports, expected):
    options = "".join(f"## Option {n}\n{serve('a', port)}" for n, port in enumerate(ports, 1))
    assert found(f"{options}## Ask\n{ask('a')}") == expected


def test_such_a_warning_names_the_alternative():
    page = f"## Option 1\n{serve('a')}## Option 2\n{serve('a', 9000)}## Ask\n{ask('a')}"
    assert findings_of(page)[0].message.endswith("if the reader takes `Option 2`")


def test_a_fault_in_a_later_choice_is_tried_with_each_earlier_alternative():
    page = f"## Option 1\n{serve('a')}## Option 2\n{serve('a', 9000)}## Ask\n"
    page += tab("X", "true") + f"/// tab | Y\n{ask('a')}///\n"
    assert found(page) == ["17 broken-alternative?"]


def test_a_fault_inside_an_alternative_is_an_error():
    page = f"## Option 1\n{serve('a')}{ask('a')}## Option 2\n{serve('a')}{ask('b')}"
    assert found(page) == ["13 model-name"]


def test_a_lone_alternative_directive_is_an_error():
    assert found(f"<!-- runthrough: alternative -->\n{block('one')}") == ["1 directive"]


def test_output_below_tabs_is_compared_only_with_the_tab_that_it_follows():
    page = tab("X", "echo 1") + tab("Y", "echo 2") + "It prints:\n" + block("2", "text")
    routes = runnable_routes(parse_page(page))
    assert [route.steps[0].output is not None for route in routes] == [False, True]
