import pytest

from runthrough.check.checking import check_page
from runthrough.errors import UsageError
from runthrough.pages import parse_page
from runthrough.programs.catalog import load_catalog

OWN_SERVER = """
[[program]]
name = "acme serve"
commands = ["acme serve"]
images = ["acme/server"]
does = "serve"
values = "--weights --name"
integers = "--listen"
defaults = { --listen = "7000" }
roles = { model_path = "--weights", name = "--name", port = "--listen" }
server = { prefixes = "/api", endpoints = "completions" }
"""


def rules_broken(tmp_path, script):
    (tmp_path / "acme.toml").write_text(OWN_SERVER)
    checked = check_page(
        parse_page(f"```bash\n{script}\n```\n"), load_catalog([tmp_path / "acme.toml"])
    )
    return [finding.rule for finding in checked.findings]


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("", "", []),
        ("--weights", "--wieghts", ["misspelt-flag"]),
        ("--name chat", "--name bot", ["model-name"]),
        ("80:7000", "80:8000", ["wrong-port"]),
        ("/api/completions", "/api/completion", ["wrong-endpoint"]),
        (":/m ", ":/data ", ["wrong-mount"]),
    ],
)
def test_a_team_can_describe_its_own_server(tmp_path, old, new, rules):
    script = (
        "docker run -p 80:7000 -v /srv:/m r.example/acme/server:2 --weights /m/a --name chat\n"
        """curl localhost/api/completions -d '{"model": "chat", "prompt": ""}'"""
    )
    assert rules_broken(tmp_path, script.replace(old, new)) == rules


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("values", "valeus", "did you mean `values`"),
        ("port =", "prot =", "did you mean `port`"),
        ('"serve"', '"server"', "did you mean `serve`"),
        ('name = "--name"', 'name = "--alias"', "`--alias` is not among the flags"),
        ('"7000"', "7000", r"Expected `str`, got `int` - at `defaults"),
        ("server = {", 'log = { started = "up", totals = "(" }\nserver = {', "not a regular expr"),
        ("server = {", 'log = { started = "up", totals = "n" }\nserver = {', "needs a group"),
        ("server = {", 'log = { started = "up" }\nserver = {', "needs both"),
        ("[[program]]", "[program]", r"\[\[program\]\]"),
        ("[[program]]", "[[program", "acme.toml"),
    ],
)
def test_a_faulty_description_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "acme.toml").write_text(OWN_SERVER.replace(old, new))
    with pytest.raises(UsageError, match=cause):
        load_catalog([tmp_path / "acme.toml"])


def test_a_description_for_version_0_1_still_loads(tmp_path):
    retired = """
export = { some_files = "config.json" }
stand_in = { files = "config.json", refuses_unknown_flags = true, bad_body_status = 422 }
"""
    text = OWN_SERVER.replace("roles = {", 'roles = { api_key = "--name",') + retired
    (tmp_path / "acme.toml").write_text(text)
    program = load_catalog([tmp_path / "acme.toml"]).descriptions[-1]
    assert program.roles == {
        "model_path": ("--weights",),
        "name": ("--name",),
        "port": ("--listen",),
    }
