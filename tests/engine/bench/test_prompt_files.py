import gzip
import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from specserve.bench import client, prompt_files
from specserve.bench.prompt_files import read_requests
from specserve.bench.workload import Workload
from specserve.cli import main
from specserve.errors import SpecserveError
from tests.engine.serving import serving


def chat(text, **fields):
    return {"messages": [{"role": "user", "content": text}], **fields}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n\n" for value in values)


def batch(body, url="/v1/chat/completions"):
    return {"custom_id": "1", "method": "POST", "url": url, "body": body | {"model": "other"}}


def bodies(folder, text, name="prompts.txt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return [each.body for each in read_requests(folder / name)]


TWO = [chat("Où ça ?"), chat("{a}")]
ANSWERED = {"messages": [*TWO[0]["messages"], {"role": "assistant", "content": "Ici."}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Où ça ?\n\n\t{a} \n",
        lines(*TWO),
        lines(*map(batch, TWO)),
        lines({"metadata": {"team": "a"}} | TWO[0], TWO[1] | {"stream": False, "seed": None}),
        lines({"prompt": "Où ça ?"}, "{a}"),
        lines(ANSWERED, TWO[1]["messages"]),
        json.dumps(TWO, indent=2),
        lines(*({"prompt": each["messages"]} for each in TWO)),
        lines(TWO[0]) + "\ufeff" + lines(TWO[1]),
        "Où ça ?\n\ufeff{a}",
    ],
)
def test_every_form_gives_the_same_requests(tmp_path, text, encoding):
    assert bodies(tmp_path, text.replace("\n", "\r\n"), encoding=encoding) == TWO


def test_a_request_keeps_its_settings_and_a_label_is_named(tmp_path, caplog):
    request = chat("a", max_completion_tokens=9, top_p=0.5, category="faq")
    completion = batch({"prompt": "b"}, "/v1/completions")
    found = bodies(tmp_path, lines(request, completion))
    assert found == [chat("a", max_tokens=9, top_p=0.5), {"prompt": "b"}]
    assert "category" in caplog.text


def test_a_request_as_other_tools_and_people_write_it(tmp_path, caplog):
    message = {"role": " User", "content": "a", "weight": 1, "refusal": None}
    (found,) = bodies(tmp_path, lines({"messages": [message], "max_tokens": 20.0, "top_p": 0.5}))
    assert json.dumps(found) == json.dumps(chat("a", max_tokens=20, top_p=0.5))
    assert "messages[].weight" in caplog.text and "refusal" not in caplog.text


def test_an_archive_or_a_table_is_not_taken_for_prompts_in_silence(tmp_path, caplog):
    (file := tmp_path / "p.jsonl.gz").write_bytes(gzip.compress(lines(*TWO).encode(), mtime=0))
    with pytest.raises(SpecserveError, match="is not text"):
        read_requests(file)
    assert bodies(tmp_path, "1,a\n", "p.CSV") == [chat("1,a")]
    assert "columns are not read" in caplog.text


def test_plain_text_may_start_with_json(tmp_path, caplog):
    assert bodies(tmp_path, '{"a": 1} as YAML, please') == [chat('{"a": 1} as YAML, please')]
    assert not caplog.text


@pytest.mark.parametrize("record", [json.dumps(chat("a")), str(chat("a")), '{"text": "a"}'])
def test_a_record_is_not_sent_as_text_in_silence(tmp_path, caplog, record):
    assert bodies(tmp_path, f"# Mine\n{record}\n") == [chat("# Mine"), chat(record)]
    assert "line 2 looks like JSON" in caplog.text


def test_only_a_line_ending_ends_a_prompt(tmp_path):
    assert bodies(tmp_path, "a\u2028b\fc\rd\n") == [chat("a\u2028b\fc"), chat("d")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"messages": [', "line 3: not valid JSON"),
        ("[" * 10**5, "line 3: not valid JSON"),
        (lines({"text": "a"}), 'line 3: a request needs "messages".* has text'),
        (lines({"messages": []}), 'line 3: a request needs "messages"'),
        (lines([chat("a"), 3]), "line 3, item 2: a request must be a JSON object"),
        (lines(batch({"input": "a"}, "/v1/embeddings")), "/v1/embeddings cannot be measured"),
        (lines(chat("a", max_tokens="9")), "max_tokens must be a whole number"),
        (json.dumps(chat("😀 \ud83d")), r'line 3: "\\ud83d" is half of a character'),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_by_its_line(tmp_path, text, message):
    with pytest.raises(SpecserveError, match=message):
        bodies(tmp_path, lines(chat("a")) + text)


def test_a_file_that_is_empty_or_too_large(tmp_path, monkeypatch):
    with pytest.raises(SpecserveError, match="has no prompts"):
        bodies(tmp_path, "[]\n", "prompts.JSONL")
    monkeypatch.setattr(prompt_files, "MAX_MEGABYTES", 1)
    with pytest.raises(SpecserveError, match="larger than 1 MB"):
        bodies(tmp_path, "a\n" * 10**6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [(9, 1), (64, 0)]), ({"max_tokens": 20, "temperature": 0.5}, [(9, 0.5), (20, 0.5)])],
)
def test_a_request_s_own_settings_and_the_options(tmp_path, options, expected):
    (file := tmp_path / "p.jsonl").write_text(lines(chat("a", max_tokens=9, temperature=1), "b"))
    sent = Workload(2, prompts_file=file, **options).to_send()
    assert [(each.body["max_tokens"], each.body["temperature"]) for each in sent] == expected


def test_reasoning_counts_as_output(monkeypatch):
    clock = SimpleNamespace(now=0)

    def events():
        for delta in ({"role": "assistant"}, {"reasoning_content": "Hm"}, {"content": "Yes"}):
            clock.now += 1
            yield b"data: " + json.dumps({"choices": [{"delta": delta}], "usage": None}).encode()
        yield b'data: {"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}'

    monkeypatch.setattr(client, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    response = SimpleNamespace(iter_lines=events)
    monkeypatch.setattr(client.Client, "_open", lambda *_: nullcontext(response))
    assert client.Client("unused").chat(chat("a")) == client.Timing(2, 3, 1, 2, "HmYes")


def test_bench_sends_a_batch_file(models, tmp_path, capsys, refusal):
    completion = batch({"prompt": "b", "max_tokens": 7}, "/v1/completions")
    file = tmp_path / "batch.jsonl"
    file.write_text(lines(batch(chat("a", max_tokens=5)), completion, chat("c", top_p=7)))
    with serving(models.target) as server:
        words = ["bench", "--base_url", f"{server.url}/v1", "--prompts", str(file), "--ignore_eos"]
        assert main([*words, "--num_prompts", "2"]) == 0
        assert "12 out" in capsys.readouterr().out
        assert "batch.jsonl, line 5: " in (message := refusal(*words))
        assert "top_p" in message
