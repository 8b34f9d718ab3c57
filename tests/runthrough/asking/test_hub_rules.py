"""Pages that are checked against a hub on loopback."""

import json
from pathlib import Path

import pytest

from runthrough.asking.hub import Hub
from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.pages import parse_page
from runthrough.programs.catalog import load_catalog
from tests.runthrough.asking.hubs import decoder, eagle3, serving
from tests.runthrough.checked import block

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192}
PARAMS = {"dim": 4096, "n_layers": 32, "n_heads": 32, "max_position_embeddings": 16384}
VERIFIER = {"verifier": {"name_or_path": "acme/base"}}
MODELS = {
    "acme/base": decoder(),
    "acme/base@v2": decoder(max_position_embeddings=32768),
    "acme/small": decoder(hidden_size=512, num_attention_heads=8),
    "acme/padded": decoder(hidden_size=512, vocab_size=128384),
    "acme/foreign": decoder(words="xyz"),
    "acme/head": eagle3(),
    "acme/head@old": eagle3(2048),
    "acme/narrow": eagle3(2048),
    "acme/reasoner": decoder(["model.layers.32.eh_proj.weight"], num_nextn_predict_layers=1),
    "acme/tuned": decoder(num_nextn_predict_layers=1),
    "acme/yarn": decoder(rope_scaling=YARN),
    "acme/linear": decoder(rope_parameters={"full": {"rope_type": "linear", "factor": 2}}),
    "acme/llama3": decoder(rope_scaling=YARN | {"rope_type": "llama3"}),
    "acme/odd": decoder(num_attention_heads=40, num_key_value_heads=10),
    "acme/vision": {
        "config.json": {"num_attention_heads": 7, "text_config": {"max_position_embeddings": 4096}}
    },
    "acme/mistral": {"params.json": PARAMS},
    "acme/both": decoder() | {"params.json": PARAMS},
    "acme/speculator": eagle3(max_position_embeddings=2048, speculators_config=VERIFIER),
    "acme/gguf": dict.fromkeys(["a-Q4_K_M.gguf", "Q8_0/a-Q8_0-00001-of-00002.gguf"], b""),
    "acme/little": decoder(hidden_size=576, vocab_size=49152),
    "acme/gated": decoder(),
    "gpt2": decoder(max_position_embeddings=None, n_positions=1024),
}
HUB_RULES = [name for name, rule in RULES.items() if rule.group == "hub"]
URL = "https://huggingface.co"
SGLANG = "python -m sglang.launch_server --model-path"
EXPORT = "specserve export --model_repository_path models --source_model"
SERVE = "specserve serve --model_name m --rest_port 8000 --model_path"
OVMS = "ovms --rest_port 8000 --model_repository_path models --source_model"
IN_DOCKER = "docker run --gpus all -p 8000:8000"
LONG = "acme/base --max-model-len 9000"


def spec(method, model=None, **more):
    config = {"method": method, "model": model, "num_speculative_tokens": 2} | more
    return f"-sc '{json.dumps({key: value for key, value in config.items() if value})}'"


def trtllm(method, model):
    settings = f"speculative_config: {{decoding_type: {method}, speculative_model: {model}}}"
    return f"cat > c.yml <<EOF\n{settings}\nEOF\ntrtllm-serve acme/base --config c.yml"


# Each fault is a script, and the text in it that mends it.
FAULTS = {
    "missing-model": [
        ("vllm serve acme/bsae", "bsae", "base"),
        ("source setup.sh\nvllm serve acme/bsae", "bsae", "base"),
        ("export ID=acme/bsae\nvllm serve $ID", "bsae", "base"),
        ("vllm serve acme/base --tokenizer acme/bsae", "bsae", "base"),
        (f"vllm serve acme/base {spec('eagle3', 'acme/haed')}", "haed", "head"),
        (f"{IN_DOCKER} vllm/vllm-openai --model acme/bsae", "bsae", "base"),
        ("vllm bench serve --model acme/bsae", "bsae", "base"),
        (f"{SGLANG} acme/bsae", "bsae", "base"),
        ("text-generation-launcher --model-id acme/bsae", "bsae", "base"),
        ("trtllm-serve acme/bsae", "bsae", "base"),
        (trtllm("Eagle3", "acme/haed"), "haed", "head"),
        ("llama-server -hf acme/gugf:Q8_0", "gugf", "gguf"),
        ("llama-server -hf acme/gguf -hfd acme/gugf", "gugf", "gguf"),
        (f"{OVMS} acme/bsae", "bsae", "base"),
        ("python export_model.py text_generation --source_model acme/bsae", "bsae", "base"),
        ("optimum-cli export openvino -m acme/bsae out", "bsae", "base"),
        (f"{EXPORT} acme/base --draft_source_model acme/smal", "smal", "small"),
        ("specserve train --source_model acme/bsae", "bsae", "base"),
        ("hf download base", "base", "acme/base"),
        (f"git clone {URL}/acme/bsae.git", "bsae", "base"),
    ],
    "missing-revision": [
        ("vllm serve acme/base --revision v3", "v3", "v2"),
        (f"vllm serve acme/base {spec('eagle3', 'acme/head', revision='v3')}", "v3", "main"),
        (f"{SGLANG} acme/base --revision v3", "v3", "v2"),
        ("trtllm-serve acme/base --revision v3", "v3", "v2"),
        (f"{EXPORT} acme/base --revision v3", "v3", "v2"),
        (f"git clone -b v3 {URL}/acme/base", "v3", "v2"),
        (f"wget {URL}/acme/base/resolve/v3/config.json", "v3", "v2"),
    ],
    "missing-model-file": [
        ("hf download acme/base config.json vocab.txt", "vocab.txt", "tokenizer.json"),
        ("hf download acme/gguf Q6_K/", "Q6_K", "Q8_0"),
        ("hf download acme/gguf --include '*Q5*' '*.json'", "Q5", "Q8"),
        ("llama-server -hf acme/gguf:q5_k_m", "q5", "q4"),
        ("llama-server -hf acme/base", "base", "gguf"),
        ("llama-server -hf acme/gguf -hff a-Q5_K_M.gguf", "Q5", "Q4"),
        (f"{OVMS} acme/gguf --gguf_filename a-Q5_K_M.gguf", "Q5", "Q4"),
        (f"curl -LO '{URL}/acme/gguf/resolve/main/a-Q5_K_M.gguf?download=true'", "Q5", "Q4"),
        ("hf download acme/gguf --local-dir w\nllama-server -m w/a-Q5_K_M.gguf", "Q5", "Q4"),
    ],
    "mismatched-draft": [
        (f"vllm serve acme/base {spec('eagle3', 'acme/narrow')}", "narrow", "head"),
        (f"vllm serve acme/base {spec('eagle3', 'acme/head', revision='old')}", "old", "main"),
        (f"vllm serve acme/base {spec('draft_model', 'acme/foreign')}", "foreign", "small"),
        (f"vllm serve acme/base {spec('draft_model', 'acme/padded')}", "padded", "small"),
        (
            f"{SGLANG} acme/base --speculative-algorithm EAGLE3 "
            "--speculative-draft-model-path acme/narrow",
            "narrow",
            "head",
        ),
        (trtllm("Eagle3", "acme/narrow"), "narrow", "head"),
        (f"{OVMS} acme/base --draft_source_model acme/foreign", "foreign", "padded"),
        (
            "python export_model.py text_generation --source_model acme/base "
            "--draft_source_model acme/narrow",
            "narrow",
            "head",
        ),
        (
            "hf download acme/base --local-dir t\nhf download acme/narrow --local-dir d\n"
            f"vllm serve ./t {spec('eagle3', './d')}",
            "narrow",
            "head",
        ),
        (
            f"{EXPORT} acme/base\n{EXPORT} acme/foreign\n"
            f"{SERVE} models/acme/base --draft_model_path ../foreign",
            "foreign",
            "padded",
        ),
    ],
    "missing-mtp-layer": [
        (f"vllm serve acme/base {spec('mtp')}", "base", "reasoner"),
        (f"vllm serve acme/tuned {spec('deepseek_mtp')}", "tuned", "reasoner"),
        (f"vllm serve acme/base {spec('mtp', 'acme/base')}", "base", "reasoner"),
        (f"{SGLANG} acme/base --speculative-algorithm NEXTN", "base", "reasoner"),
        (f"{SGLANG} acme/base --speculative-algorithm EAGLE", "base", "reasoner"),
        (f"{OVMS} acme/base --draft_model_path . --task text_generation", "base", "reasoner"),
        (f"git clone {URL}/acme/base t\nvllm serve t {spec('mtp')}", "base", "reasoner"),
    ],
    "wrong-draft-method": [
        (f"vllm serve acme/base {spec('eagle', 'acme/head')}", '"eagle"', '"eagle3"'),
        (f"vllm serve acme/base {spec('draft_model', 'acme/head')}", "draft_model", "eagle3"),
        (f"vllm serve acme/base {spec('eagle3', 'acme/small')}", "eagle3", "draft_model"),
        (f"vllm serve acme/base {spec('mtp', 'acme/small')}", "small", "reasoner"),
        (trtllm("DraftTarget", "acme/head"), "DraftTarget", "Eagle3"),
    ],
    "context-too-long": [
        ("vllm serve acme/base --max-model-len 8193", "8193", "8192"),
        ("vllm serve acme/base --max-model-len 8.2k", "8.2k", "8K"),
        ("vllm serve gpt2 --max-model-len 2048", "2048", "1024"),
        (f"{SGLANG} acme/base --context-length 9000", "9000", "8000"),
        (f"vllm serve {LONG} --revision main", "main", "v2"),
        ("vllm serve acme/yarn --max-model-len 32769", "32769", "32768"),
        ("vllm serve acme/linear --max-model-len 16385", "16385", "16384"),
        ("vllm serve acme/llama3 --max-model-len 8193", "8193", "8192"),
        ("vllm serve acme/vision --max-model-len 4097", "4097", "4096"),
        ("vllm serve acme/mistral --max-model-len 16385", "16385", "16384"),
        ("vllm serve acme/both --max-model-len 16385", "16385", "16384"),
        ("vllm serve acme/speculator --max-model-len 8193", "8193", "8192"),
        (
            f"vllm serve {LONG} --hf-overrides '{{\"max_position_embeddings\": 8999}}'",
            "8999",
            "9999",
        ),
        (f"vllm serve {LONG} --hf-overrides.text_config.rope_scaling.factor 1.05", "1.05", "2"),
        (f"VLLM_ALLOW_LONG_MAX_MODEL_LEN=0 vllm serve {LONG}", "=0", "=1"),
        (f"env VLLM_ALLOW_LONG_MAX_MODEL_LEN=0 vllm serve {LONG}", "=0", "=1"),
        (
            f"export VLLM_ALLOW_LONG_MAX_MODEL_LEN=1\n{IN_DOCKER} vllm/vllm-openai {LONG}",
            "--gpus",
            "-e VLLM_ALLOW_LONG_MAX_MODEL_LEN --gpus",
        ),
        (
            "hf download acme/base --revision main --local-dir m/t\n"
            f"{IN_DOCKER} -v $PWD/m:/m vllm/vllm-openai /m/t --max-model-len 9000",
            "main",
            "v2",
        ),
        (
            "hf download acme/base --local-dir t\noptimum-cli export openvino -m t out\n"
            "vllm serve ./out --max-model-len 9000",
            "9000",
            "8000",
        ),
    ],
    "wrong-parallel-size": [
        ("vllm serve acme/base -tp 3", "3", "16"),
        ("vllm serve acme/odd -tp 4", "4", "20"),
        ("vllm serve acme/mistral -tp 3", "3", "2"),
        (f"{SGLANG} acme/small --tp 16", "16", "16 --dp 2 --enable-dp-attention"),
        ("trtllm-serve acme/base --tp_size 3", "3", "4"),
        ("text-generation-launcher --model-id acme/base --num-shard 3", "3", "4"),
    ],
}
SOUND = [
    "vllm serve $MODEL --max-model-len 999999",
    "vllm serve acme/base --max-model-len auto",
    "vllm serve acme/vision -tp 2",
    f"vllm serve {LONG} --config c.yaml",
    f"vllm serve {LONG} --hf-overrides $OVERRIDES",
    f"vllm serve {LONG} --hf-config-path acme/yarn",
    f"vllm serve {LONG} $MORE",
    f"source env.sh\nvllm serve {LONG}",
    "hf download acme/base --local-dir t\nsed -i s/8192/9000/ t/config.json\n"
    "vllm serve ./t --max-model-len 9000",
    "hf download acme/base --local-dir t\nhf download acme/yarn --local-dir t\n"
    "vllm serve ./t --max-model-len 9000",
    "hf download acme/base --local-dir t\npython convert.py t\nllama-server -m t/base.gguf",
    "hf download acme/gguf --local-dir .\nhf download acme/base --local-dir .\n"
    "llama-server -m a-Q4_K_M.gguf",
    "hf download acme/base --revision v2 --local-dir t\nhf download acme/base\n"
    "vllm serve ./t --max-model-len 9000",
    f"hf download acme/base --local-dir t\npython graft.py --into=t\nvllm serve t {spec('mtp')}",
    "mkdir -p work/merged\nvllm serve work/merged",
    "llama-server -m weights-2/a.gguf",
    "llama-server -hf acme/gguf -c 999999 --spec-type draft-mtp",
    "trtllm-serve acme/base --max_seq_len 9000",
    "text-generation-launcher --model-id acme/base --max-total-tokens 9000",
    "hf download acme/texts --repo-type dataset",
    f"git clone {URL}/datasets/texts",
    f"curl {URL}/oauth/token",
    "hf download acme/base $FILE",
    "vllm bench serve --model served/name --tokenizer acme/base",
    f"vllm serve acme/base {spec('mtp', '<draft>')}",
    f"vllm serve acme/base {spec(None, 'acme/head')}",
    f"optimum-cli export openvino -m acme/base models/own/name\n{OVMS} own/name",
    f"{EXPORT} acme/base --draft_source_model ./my-mtp\n"
    f"{SERVE} models/acme/base --draft_model_path .",
]
NOT_ASKED = [
    ("vllm serve acme/gated -tp 3", "gated"),
    (f"vllm serve acme/base {spec('eagle3', 'acme/gated')}", "gated"),
    ("vllm serve acme/base --revision $REVISION -tp 3", "revision is not known"),
    ("vllm serve your-org/chat", "placeholder"),
    ("hf download ORG/NAME", "placeholder"),
    ("hf download acme/base --revision COMMIT", "revision is not known"),
    ("vllm serve merged", "folder"),
    ("vllm serve checkpoints/step-100", "folder"),
    ("python train.py --push acme/new\nvllm serve acme/new", "earlier step"),
    ("VLLM_USE_MODELSCOPE=true vllm serve acme/new", "another hub"),
    ("export HF_ENDPOINT=https://hub.example\nhf download acme/base a.bin", "another hub"),
]


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    with serving(MODELS) as server:
        server.gated.add("acme/gated")
        hub = Hub({"HF_ENDPOINT": server.url, "HF_HOME": str(folder)}, folder)
        yield lambda text, catalog=None, rules=HUB_RULES: check_page(
            parse_page(text, folder / "page.md"), catalog, rules, hub=hub
        )
        assert b"WW" not in server.sent


def rules_in(checked):
    return [finding.rule for finding in checked.findings]


@pytest.mark.parametrize(
    ("rule", "script", "wrong", "right"),
    [(rule, *fault) for rule, faults in FAULTS.items() for fault in faults],
)
def test_a_fault_is_one_error_that_its_repair_removes(check, rule, script, wrong, right):
    found = check(block(script)).findings
    assert [(finding.rule, finding.severity) for finding in found] == [(rule, "error")]
    mended = check(block(script.replace(wrong, right)))
    assert (mended.findings, mended.not_asked) == ([], [])


@pytest.mark.parametrize("script", SOUND)
def test_no_error_rests_on_what_is_unknown(check, script):
    checked = check(block(script))
    assert (checked.findings, checked.not_asked) == ([], [])


@pytest.mark.parametrize(("script", "reason"), NOT_ASKED)
def test_what_cannot_be_asked_is_listed_once_and_is_no_fault(check, script, reason):
    checked = check(block(script))
    assert checked.findings == []
    assert [reason in each.reason for each in checked.not_asked] == [True]


def test_a_finding_points_at_the_download_of_the_folder_that_is_served(check):
    script = "hf download acme/base --local-dir t\nvllm serve ./t -tp 3"
    (finding,) = check(block(script)).findings
    assert finding.message == "3 devices cannot share the 32 attention heads of `acme/base`"
    assert (finding.line, finding.related_lines) == (3, (2,))


@pytest.mark.parametrize(
    ("code", "rules"),
    [('model.push_to_hub("acme/new")', []), ('LLM(model="acme/new")', ["missing-model"])],
)
def test_earlier_python_excuses_a_missing_model_only_if_it_may_make_it(check, code, rules):
    assert rules_in(check(block(code, "python") + block("vllm serve acme/new"))) == rules


@pytest.mark.parametrize(
    ("language", "setting"),
    [("bat", "set {}=1"), ("powershell", '$env:{} = "1"'), ("bash", "export {}=1")],
)
def test_each_shell_can_allow_a_long_context(check, language, setting):
    for name, rules in (("VLLM_ALLOW_LONG_MAX_MODEL_LEN", []), ("OTHER", ["context-too-long"])):
        page = block(f"{setting.format(name)}\nvllm serve {LONG}", language)
        assert rules_in(check(page)) == rules


def test_one_wrong_id_is_one_finding(check):
    (finding,) = check(block("vllm serve acme/bsae &\nvllm bench serve --model acme/bsae")).findings
    assert finding.related_lines == (3,)


def test_a_draft_whose_name_gives_its_method_away_is_reported_once(check):
    script = f"{EXPORT} acme/base\n{SERVE} models/acme/base --draft_model_path ."
    assert rules_in(check(block(script), rules=None)) == ["wrong-draft"]


def test_a_block_that_is_meant_to_fail_is_not_judged(check):
    assert check("<!-- runthrough: fails -->\n" + block("vllm serve acme/bsae")).findings == []


def test_each_tab_is_judged_with_its_own_download(check):
    tab = '=== "{}"\n\n    ```bash\n    {}\n    ```\n\n'.format
    downloads = [tab(name, f"hf download acme/{name} --local-dir t") for name in ("yarn", "base")]
    servers = [tab("yarn", "vllm serve ./t --max-model-len 9000"), tab("base", "vllm serve ./t")]
    assert check("".join([*downloads, "Then serve it.\n\n", *servers])).findings == []


def test_a_bundled_head_is_read_from_the_installed_engine(check):
    script = f"{EXPORT} acme/little --draft_source_model bundled/smollm2-360m-eagle3"
    (finding,) = check(block(script)).findings
    assert "size 960, and the target's have 576" in finding.message


def test_an_ignore_comment_is_unused_only_if_the_hub_answered(check):
    page = "<!-- runthrough: ignore wrong-parallel-size why -->\n" + block("vllm serve acme/{}")
    assert rules_in(check(page.format("base"), rules=None)) == ["unused-ignore"]
    assert rules_in(check(page.format("gated"), rules=None)) == []
    assert check_page(parse_page(page.format("base"))).findings == []


def test_roles_are_all_that_a_users_description_needs(check, tmp_path):
    Path(file := tmp_path / "own.toml").write_text(
        """
        [[program]]
        name = "own"
        commands = ["own"]
        does = "serve"
        values = "--id --ctx --gpus --guess --how"
        [program.roles]
        source = "--id"
        context_length = "--ctx"
        tensor_parallel = "--gpus"
        draft_source = "--guess"
        draft_method = "--how"
        """
    )
    script = "own --id acme/base --ctx 9000 --gpus 3 --guess acme/narrow --how eagle"
    assert rules_in(check(block(script), load_catalog([file]))) == [
        "context-too-long",
        "mismatched-draft",
        "wrong-draft-method",
        "wrong-parallel-size",
    ]
