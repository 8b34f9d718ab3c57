import pytest

from tests.runthrough.checked import block, findings_of, found


def ask(model, port=8000, path="/v1/completions"):
    return block(f"""curl localhost:{port}{path} --json '{{"model": "{model}", "prompt": "Hi"}}'""")


def serve(model, options=""):
    return block(f"vllm serve {model} {options}")


def test_later_sections_may_reuse_a_port_and_earlier_servers_may_be_meant():
    text = f"## A\n{serve('a/one')}{ask('a/one')}## B\n{serve('a/two')}{ask('a/two')}"
    assert found(text + f"## Clients\n{ask('a/one')}{ask('a/two')}") == []


def test_the_server_of_a_requests_own_section_counts():
    assert found(f"## A\n{serve('a/one')}## B\n{serve('a/two')}{ask('a/one')}") == ["10 model-name"]


def test_tabs_of_the_same_name_go_together():
    tab = "/// tab | {}\n{}///\n".format
    text = tab("Small", serve("a/small")) + tab("Large", serve("a/large")) + "Ask:\n"
    assert found(text + tab("Small", ask("a/small"))) == []
    assert found(text + tab("Small", ask("a/large"))) == ["14 model-name"]


def test_a_finding_lists_only_the_routes_that_meet_it():
    windows = block("vllm serve a/b --port 9000", "bat")
    text = f"On Linux:\n{serve('a/b')}On Windows:\n{windows}Then:\n"
    (finding,) = findings_of(text + block("curl localhost:8000/v1/models", "console"))
    assert (finding.rule, finding.routes) == ("wrong-port", ("windows",))


@pytest.mark.parametrize(
    "start",
    [
        "vllm serve $YOUR_MODEL_PATH --port 9000",
        "docker compose up",
        "python -m acme.proxy --port 9000",
    ],
)
def test_no_rule_fires_on_an_unknown_server(start):
    assert found(serve("a/b") + block(start) + ask("c/d", 9000)) == []


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        (
            'OpenAI(base_url=f"localhost:{PORT}/v1").completions.create(model=NAME, prompt="")',
            [],
        ),
        (
            'OpenAI(base_url="http://localhost:8000").completions.create(model=NAME, prompt="")',
            ["8 wrong-endpoint"],
        ),
        ('OpenAI(base_url="http://localhost:81/v1").models.list()', ["8 wrong-port"]),
        (
            'requests.post(URL + "/v1/completions", json={"model": NAME + "x", "prompt": ""})',
            ["7 model-name"],
        ),
        ('requests.post(URL + "/v1/completions", json={"model": input(), **dict()})', []),
        ('requests.post(URL + "/v1/completions", json={"messages": []})', ["8 wrong-endpoint"]),
    ],
)
def test_python_clients(client, expected):
    code = 'from acme import OpenAI, requests\nPORT = 8000; URL = "http://localhost:8000"'
    code += f'\nNAME = "a/b"\n{client}'
    results = found(serve("a/b") + block(code, "python"))
    assert [result.split()[1] for result in results] == [item.split()[1] for item in expected]


def test_python_in_a_here_document_is_read():
    code = 'import requests\nrequests.get("http://localhost:81/v1/models")'
    assert found(serve("a/b") + block(f"python - <<END\n{code}\nEND")) == ["7 wrong-port"]


def test_a_powershell_body_is_followed_through_its_variable():
    script = """
        vllm serve a/b
        $body = @{
          model = "a/c"; prompt = "Hi"
        } | ConvertTo-Json
        Invoke-RestMethod http://localhost:8000/v1/completions `
          -Method Post -ContentType application/json -Body $body
    """
    assert found(block(script, "powershell")) == ["4 model-name"]


def test_a_configuration_file_names_the_models():
    start = """
        ovms --add_to_config --config_path config.json --model_name chat --model_path /srv/chat
        ovms --rest_port 8000 --config_path config.json
    """
    assert found(block(start) + ask("chat")) == []
    assert found(block(start) + ask("coder")) == ["6 model-name"]


@pytest.mark.parametrize(
    ("server", "options", "faulty"),
    [
        ("vllm serve a/b", """--json '{"prompt": "Hi"}'""", False),
        ("vllm serve a/b", """-d '{"prompt": "Hi"}'""", True),
        ("vllm serve a/b", """--json '{"model": "a/b"}'""", True),
        ("vllm serve a/b", "", True),
        ("ovms --rest_port 8000 --config_path /srv/a.json", """-d '{"prompt": "Hi"}'""", True),
    ],
)
def test_what_a_request_needs_depends_on_its_server(server, options, faulty):
    script = f"{server}\ncurl localhost:8000/v1/completions {options}"
    assert found(block(script)) == (["3 incomplete-request"] if faulty else [])


def test_an_announced_error_excuses_only_what_could_cause_it():
    announced = serve("a/b") + "<!-- runthrough: http-error 404 -->\n"
    assert found(announced + ask("c/d")) == []
    assert found(announced + ask("c/d", port=81)) == ["6 wrong-port"]
    assert found(announced.replace("404", "400") + ask("c/d")) == ["6 model-name"]


@pytest.mark.parametrize(
    "url",
    [
        "http:/localhost:8000/v1/models",
        "http//localhost:8000/v1/models",
        "http://http://localhost:8000/v1/models",
        "http://127.0.0.1::8000/v1/models",
        "http://localhost:8000v1/models",
    ],
)
def test_a_malformed_address(url):
    assert "2 malformed-url" in found(block(f"curl {url}"))


def test_https_suits_a_server_with_a_certificate():
    asking = block("curl https://localhost:8000/v1/models")
    assert found(serve("a/b") + asking) == ["5 wrong-scheme"]
    assert found(serve("a/b", "--ssl-certfile /etc/c.pem") + asking) == []


@pytest.mark.parametrize(
    ("url", "rules"),
    [
        ("8000/v1", []),
        ("8000/v1/", []),
        ("8001/v1", ["wrong-port"]),
        ("8000", ["wrong-endpoint"]),
    ],
)
def test_a_load_generator_is_followed_to_its_own_endpoint(url, rules):
    text = block("specserve serve --model_path /opt/chat --model_name chat --rest_port 8000")
    text += block(f"specserve bench --base_url http://localhost:{url}")
    assert [finding.split()[1] for finding in found(text)] == rules


def test_a_body_is_followed_through_a_union():
    code = """import requests
def ask(**options):
    requests.post("http://localhost:8000/v1/completions", json={"model": "a/two"} | options)"""
    assert found(serve("a/one") + f"```python\n{code}\n```\n") == ["7 model-name"]
