import base64
import html
import json
import shlex
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from runthrough.cli import main
from runthrough.run.logs import Log
from runthrough.run.secrets.masking import Secrets
from runthrough.run.values import read_values
from tests.runthrough.run.support import bash, shown

AWKWARD = 'p@ss/wo\'rd "q"+é?>>>~~~\\tail-0123456789'
LONG = "Zq81kXw0pLm3nB7vC5xT9rY2uE4iO6aS"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *[
            (name, "hunter", "hunter")
            for name in ("PGPASSWORD", "MYSQL_PWD", "DB_PASS", "APP_SECRET_KEY", "X_CREDENTIALS")
        ],
        *[(name, LONG, LONG) for name in ("STRIPE_KEY", "REDIS_AUTH", "HF_TOKEN_2", "apiKey")],
        ("DBPASS", "hunter", "hunter"),
        ("OPENAIKEY", LONG, LONG),
        ("UV_INDEX", "https://shorttoken@a.example/x", "shorttoken"),
        ("WEBHOOK_URL", "https://a.example/T01/aB3dE6gH9jK2mN5p/x", "aB3dE6gH9jK2mN5p"),
        ("DATABASE_URL", "postgres://me:abc@db:5432/app", "abc"),
        ("REDIS_URL", "redis://:a@b/c1@cache", "a@b/c1"),
        ("HTTPS_PROXY", "http://me:p%40ss1@proxy:3128", "p@ss1"),
        ("https_proxy", "me:hunter2@proxy:3128", "hunter2"),
        ("PIP_EXTRA_INDEX_URL", f"https://a.example/x https://{LONG}@b.example/x", LONG),
        ("HOOK", f"https://a.example/x?page=2&access_token={LONG}", LONG),
        ("CONNECTION", "Server=db;Password=hunter;Pooling=true", "hunter"),
        ("HEADERS", f"Authorization: Bearer {LONG}", LONG),
    ],
)
def test_a_secret_is_found_in_the_environment_and_among_given_values(
    monkeypatch, name, value, secret
):
    given = Secrets(given=read_values([], [f"{name}={value}"]).secret)
    monkeypatch.setenv(name, value)
    for secrets in (given, Secrets()):
        assert secrets.mask(f"got {secret} here") == "got *** here"


@pytest.mark.parametrize(
    "setting",
    [
        "TOKENIZERS_PARALLELISM=false",
        "MAX_TOKENS=100000000",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "EOS_TOKEN_ID=50256",
        "SORT_KEY=name",
        "PROXY_BYPASS=localhost",
        "PIP_INDEX_URL=https://a.example/python3-packages-remote/simple",
        "KEYBOARD=colemak-dh",
        "SSH_AUTH_SOCK=/run/agent.sock",
        "GIT_AUTHOR_NAME=Somebody Else",
        "PWD=/home/me/project",
        "OLDPWD=/home/me/project",
        "REMOTE=ssh://git@example.invalid/app",
        "REGISTRY=http://localhost:4873/@scope/app",
    ],
)
def test_a_setting_is_no_secret(monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    assert Secrets(given=read_values([], [setting]).secret).mask(setting) == setting


@pytest.mark.parametrize(
    "escape",
    [
        str,
        quote,
        quote_plus,
        html.escape,
        lambda text: quote(quote(text, safe="")),
        lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
        lambda text: repr(text)[1:-1],
        lambda text: shlex.quote(text)[1:-1],
    ],
)
def test_an_escaped_secret_is_masked(escape):
    assert Secrets(given=[AWKWARD]).mask(f"<{escape(AWKWARD)}>") == "<***>"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", ["a", "ab", "abc"])
@pytest.mark.parametrize("secret", ["abc", "hunter", AWKWARD])
def test_base64_is_masked_at_any_alignment(encode, user, secret):
    digits = encode(f"{user}:{secret}".encode()).decode()
    assert Secrets(given=[secret]).mask(f"Basic {digits} sent") == "Basic *** sent"


@pytest.mark.parametrize("ending", ["\n", "\r\n  "])
def test_wrapped_base64_is_masked(ending):
    digits = base64.b64encode(f"user:{LONG}".encode()).decode()
    wrapped = ending.join(textwrap.wrap(digits, 20))
    assert Secrets(given=[LONG]).mask(f"<{wrapped}>") == "<***>"


def test_a_short_password_is_masked_only_as_a_word():
    text = "tests attest: dGVzdHMgcGFzcw== -ptest me%3Atest test"
    assert Secrets(given=["test"]).mask(text).endswith(" -p*** me%3A*** ***")
    assert Secrets(given=["test"]).mask(text).startswith("tests attest: ")
    assert Secrets(given=["x"]).mask("Agent engine, eA, x") == "Agent engine, eA, ***"


def test_no_part_of_a_secret_is_left(tmp_path):
    secrets = Secrets(given=[LONG, LONG[20:] + "and-more"])
    assert secrets.mask(f"{LONG}and-more, {LONG[:15]}… |") == "***, ***… |"
    (tmp_path / "log").write_text(f"{LONG}\nend\n")
    assert secrets.mask(Log(tmp_path / "log").read(25)) == "[earlier output left out]\nend\n"


def test_a_jobs_last_words_are_masked_before_they_are_cut(write, monkeypatch, capsys):
    monkeypatch.setenv("APP_KEY", LONG)
    page = write(bash("""bash -c 'printf "%0294d$APP_KEY" 0; exit 3' &\nsleep 0.3"""))
    assert main(["run", str(page), "--format=json"]) == 1
    everything = "".join(capsys.readouterr())
    assert "exited with status 3" in everything and LONG[:5] not in everything


def test_update_writes_no_secret_and_keeps_the_authors_words(write):
    script = """printf 'user postgres\\nurl %s\\n' "$DB"; printf me:$PGPASSWORD | base64"""
    page = write(bash(script), shown("user postgres\nurl old"))
    given = ["--env=PGPASSWORD=postgres", "--env=DB=db://me:hunter2@db/app"]
    assert main(["run", str(page), "--update", *given]) == 0
    assert page.read_text().endswith(shown("user postgres\nurl db://me:***@db/app\n***"))
    assert main(["run", str(page), *given]) == 0


def test_a_mask_does_not_fail_a_right_page(write):
    page = write(bash("""echo '{"port": 5432, "up": true}'"""), shown('{"up": true}'))
    assert main(["run", str(page), "--env=PGPASSWORD=5432"]) == 0
