import pytest

from tests.runthrough.checked import block, findings_of, found

EXPORT = "specserve export --source_model acme/chat --model_repository_path models\n"
SERVE = "docker run -p 80:80 -v {} specserve serve --model_path {} --model_name c --rest_port 80"


@pytest.mark.parametrize(
    ("mount", "path", "expected"),
    [
        ("$(pwd)/models:/m:ro", "/m/acme/chat", []),
        ("./models/acme/chat:/m/", "/m", []),
        ("$ELSEWHERE_PATH:/m", "/m/other", []),
        ("~/models:/m", "/m/acme/chat", ["3 wrong-mount"]),
        ("models:/m", "/m/acme/chat", ["3 wrong-mount"]),
        ("$PWD/model:/m", "/m/acme/chat", ["3 wrong-mount"]),
        ("$PWD:/m", "/m/acme/chat", ["3 missing-path"]),
        ("$PWD/models:/m", "/m/chat", ["3 missing-path"]),
        ("$PWD/models:/m", "/m/acme/coder", ["3 missing-path"]),
        ("$PWD/models:/m", "/m", ["3 missing-path"]),
        ("$PWD/models:/m", "/models/acme/chat", ["3 outside-mount"]),
    ],
)
def test_export_mount_and_model_path_must_agree(mount, path, expected):
    assert found(block(EXPORT + SERVE.format(mount, path))) == expected


def test_a_finding_names_both_sides():
    (finding,) = findings_of(block(EXPORT + SERVE.format("${HOME}/models:/m", "/m/acme/chat")))
    assert finding.message == "this mounts `${HOME}/models`, but line 2 made `./models`"
    assert (finding.related_lines, finding.routes) == ((2,), ("linux",))


@pytest.mark.parametrize(
    "step",
    [
        "git clone https://huggingface.co/acme/chat m/chat",
        "hf download acme/chat --local-dir m/chat",
        "optimum-cli export openvino -m acme/chat m/chat",
        "hf download acme/chat --local-dir a && mkdir m && mv a m/chat",
        "mkdir m && cd m && git clone https://example.com/chat.git && cd ..",
        "DIR=m; hf download acme/chat --local-dir $DIR/chat",
    ],
)
def test_each_way_to_make_a_folder_is_followed(step):
    assert found(block(f"{step}\nvllm serve ./m/chat")) == []
    assert found(block(f"{step}\nvllm serve ./chat")) == ["3 missing-path"]


@pytest.mark.parametrize("step", ["python fetch.py --out models", "tar xf /tmp/a.tgz -C models"])
def test_no_rule_fires_on_what_an_unknown_step_may_have_made(step):
    script = f"curl -O example.com/fetch.py\n{EXPORT}{step}\nvllm serve ./models/other"
    assert found(block(script)) == []


def test_windows_paths_ignore_case_and_the_kind_of_slash():
    script = "hf download a/b --local-dir C:\\Models\\b\nvllm serve c:/models/{}"
    assert found(block(script.format("B"), "bat")) == []
    assert found(block(script.format("other"), "bat")) == ["3 missing-path"]


def test_output_outside_any_mount_is_lost():
    script = "docker run -v /srv:/m openvino/model_server --pull --source_model a/b"
    script += " --model_repository_path {}"
    assert found(block(script.format("/m"))) == []
    assert found(block(script.format("/models"))) == ["2 outside-mount"]


def test_the_export_script_needs_its_repository():
    script = "wget example.com/export_model.py\n{}"
    script += "python export_model.py text_generation --source_model a/b"
    assert found(block(script.format("mkdir models\n"))) == []
    assert found(block(script.format(""))) == ["3 missing-path"]


@pytest.mark.parametrize("fetch", ["curl {}", "curl {} -o script", "wget -O other {}"])
def test_a_download_must_be_saved_under_the_name_that_is_used(fetch):
    script = fetch.format("https://example.com/ask.py") + "\npython ask.py"
    assert found(block(script)) == ["3 missing-path"]


def test_a_file_that_the_reader_is_told_to_save_exists():
    text = (
        "Save this as `ask.py`:\n" + block("print(1)", "python") + block("mkdir a\npython ask.py")
    )
    assert found(text) == []


@pytest.mark.parametrize(
    ("name", "expected"), [("model.safetensors", []), ("model.bin", ["8 wrong-tree"])]
)
def test_files_of_a_fully_described_export_are_compared(name, expected):
    tree = f"models\n`-- acme\n    `-- chat\n        |-- {name}\n        `-- ..."
    assert found(block(EXPORT) + block(tree, "text")) == expected


def test_each_tab_starts_in_the_folder_of_its_group():
    tab = "/// tab | {}\n" + block("cd work") + "///\n"
    assert found(block("mkdir work") + tab.format("Small") + tab.format("Large")) == []
    assert found(block("mkdir work") + block("cd work") + block("cd work")) == ["8 missing-path"]
