import pytest

from specserve.errors import RequestError
from specserve.models.tokenizer import Tokenizer
from tests.engine import tiny

HELLO = [{"role": "user", "content": "{{ 7 * 7 }}"}]


@pytest.mark.parametrize(
    "template",
    [
        "{{ cycler.__init__.__globals__.os.mkdir(PATH) }}",
        "{{ raise_exception.__globals__['Path'](PATH).mkdir() }}",
        "{% include PATH %}",
        "{{ messages.append(1) }}",
    ],
)
def test_a_chat_template_cannot_run_code(tmp_path, template):
    tiny.write_tokenizer(tmp_path, template.replace("PATH", repr(str(tmp_path / "made"))))
    with pytest.raises(RequestError, match="the chat template failed"):
        Tokenizer(tmp_path).encode_chat(HELLO)
    assert not (tmp_path / "made").exists()


def test_a_message_stays_text_and_a_template_file_wins(tmp_path):
    tiny.write_tokenizer(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("[{{ messages[0].content }}]")
    tokenizer = Tokenizer(tmp_path)
    assert tokenizer.decode(tokenizer.encode_chat(HELLO)) == "[{{ 7 * 7 }}]"


def test_the_generation_tag_renders_as_in_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    template = """{% set end = "." %}{% for m in messages %}
      {% generation %}
      {% set end = "!" %}{{ loop.index }} {{ m.content }}{{ end }}
      {%- endgeneration %}
    {{ end }}{% endfor %}"""
    tiny.write_tokenizer(tmp_path, template)
    reference = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    tokenizer = Tokenizer(tmp_path)
    expected = reference.apply_chat_template(HELLO * 2, tokenize=False)
    assert "2 {{ 7 * 7 }}!" in expected
    assert tokenizer.decode(tokenizer.encode_chat(HELLO * 2)) == expected


def test_absent_tools_and_the_options_of_tojson_render_as_in_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    template = """{% if tools is not none or documents is not none %}Tools: {% endif %}
    {{ messages | tojson(ensure_ascii=False, separators=(",", ":"), sort_keys=True) }}"""
    tiny.write_tokenizer(tmp_path, template)
    reference = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    expected = reference.apply_chat_template(HELLO, tokenize=False)
    assert Tokenizer(tmp_path).render_chat(HELLO) == expected


def test_the_bytes_of_tokens_join_up_to_the_text(models):
    tokenizer, text = Tokenizer(models.target), "a \u00e9\n\u4e16\U0001f600<|end|>"
    assert b"".join(map(tokenizer.token_bytes, tokenizer.encode(text))).decode() == text
