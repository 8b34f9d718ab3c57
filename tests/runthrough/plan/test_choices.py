"""Which alternatives a page offers, and what `check` makes of a fault on only some."""

import pytest

from runthrough.pages import parse_page, routes_of
from runthrough.run.selection import runnable_routes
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
    (route,) = routes_of(parse_page(tab("X", "x") + tab("Y", "y")))
    assert [step.script for step in route.steps] == ["x\n", "y\n"]


def test_servers_on_one_port_are_alternatives_each_with_its_own_requests():
    page = f"## Small\n{serve('s')}{ask('s')}## Large\n{serve('l')}{ask('l')}## Health\n"
    routes = ways(page + block("curl localhost:8000/health"))
    assert [[len(route), "acme/s" in route[0], "acme/s" in route[1]] for route in routes] == [
        [3, True, True],
        [3, False, False],
    ]


def test_servers_in_one_block_are_alternatives():
    page = block("export A=1\nvllm serve a/b\nvllm serve a/c") + block("curl localhost:8000/health")
    assert ways(page) == [
        ["export A=1", f"vllm serve a/{model}", "curl localhost:8000/health"] for model in "bc"
    ]


@pytest.mark.parametrize(
    "page",
    [
        serve("a") + serve("b", 8001),
        serve("a") + "In a second terminal:\n" + serve("b"),
        block("timeout 9 vllm serve a/b") + "Then:\n" + serve("b"),
        serve("a") + block("./stop.sh") + "Then:\n" + serve("b"),
        block("vllm serve a/b &\nkill %1") + "Then:\n" + serve("b"),
        serve("a") + "<!-- runthrough: stop-servers -->\n" + serve("b"),
        "---\nrunthrough: {python: shared}\n---\n## A\n" + serve("a") + "## B\n" + serve("b"),
        block("python server.py --port 8000") + "Ask:\n" + block("python ask.py --port 8000"),
    ],
)
def test_servers_that_do_not_clash_or_must_not_stay_on_one_route(page):
    assert len(ways(page)) == 1


def test_a_later_server_keeps_what_it_builds_on():
    download = "hf download acme/b --local-dir models/b"
    page = f"## Plain\n{block(download)}{block('vllm serve ./models/b')}"
    page += f"## Eager\n{block('vllm serve ./models/b --enforce-eager')}"
    assert [route[0] for route in ways(page)] == [download, download]
    assert found(page) == []


@pytest.mark.parametrize(("asked", "steps"), [("b", 5), ("a", 8)])
def test_an_alternative_that_makes_everything_anew_takes_only_what_it_asks_for(asked, steps):
    def section(name, asked):
        export = f"python export_model.py text_generation --source_model acme/{name}"
        to = "--model_repository_path m --config_file_path m/config.json"
        script = f"mkdir m\ncurl -O https://example.com/export_model.py\n{export} {to}"
        server = "ovms --config_path m/config.json --rest_port 8000"
        return f"## With {name}\n{block(script)}{block(server)}{ask(asked).replace('/v1', '/v3')}"

    page = section("a", "a") + section("b", asked)
    assert len(ways(page)[1]) == steps
    assert found(page) == []


def test_one_alternatives_folder_does_not_reach_the_next():
    page = block("hf download acme/b --local-dir m/b")
    page += "## Bare\n" + block("mkdir build\ncd build\nvllm serve ../m/b")
    page += "## Boxed\n" + block(
        "docker run -p 8000:8000 -v $PWD/m:/m vllm/vllm-openai --model /m/b"
    )
    assert found(page) == []


@pytest.mark.parametrize(
    ("ports", "expected"),
    [((8000, 8000), []), ((8000, 9000), ["11 wrong-port?"]), ((9000, 9001), ["11 wrong-port"])],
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
    assert found(page) == ["17 wrong-port?"]


def test_a_fault_inside_an_alternative_is_an_error():
    page = f"## Option 1\n{serve('a')}{ask('a')}## Option 2\n{serve('a')}{ask('b')}"
    assert found(page) == ["13 model-name"]


def test_a_lone_alternative_directive_is_an_error():
    assert found(f"<!-- runthrough: alternative -->\n{block('one')}") == ["1 directive"]


def test_a_step_that_fails_on_each_alternative_for_another_reason_is_an_error():
    page = f"## Option 1\n{serve('a', 9000)}## Option 2\n{serve('a')}## Ask\n"
    page += block("curl localhost:8000/v3/models")
    assert sorted(found(page)) == ["11 wrong-endpoint", "11 wrong-port"]


def test_output_below_tabs_is_compared_only_with_the_tab_that_it_follows():
    page = tab("X", "echo 1") + tab("Y", "echo 2") + "It prints:\n" + block("2", "text")
    routes = runnable_routes(parse_page(page))
    assert [route.steps[0].output is not None for route in routes] == [False, True]
