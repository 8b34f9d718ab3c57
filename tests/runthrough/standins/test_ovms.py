from tests.runthrough.running.support import assert_failed, assert_passed, bash, block, shown
from tests.runthrough.standins.pages import EXPORT, FETCH_SCRIPT, HELPERS, IMAGE, chat

EXPORTED = bash(f"""
{FETCH_SCRIPT}
mkdir models
{EXPORT} --draft_source_model acme/chat-eagle3 --config_file_path models/config.json
""")
TREE = """
models
└── acme
    └── chat
        ├── acme-chat-eagle3
        │   └── openvino_model.xml
        └── a_file_that_only_some_models_have.txt
"""


def test_an_export_is_served_from_a_container_under_its_name(run):
    threshold = chat("acme/chat", ', "assistant_confidence_threshold": 0.4')
    result = run(
        HELPERS,
        EXPORTED,
        shown(TREE),
        bash(f"""
        docker run -d --rm --name chat -p 9000:8000 -v $(pwd)/models:/in:ro {IMAGE} \\
          --rest_port 8000 --config_path /in/config.json
        refuses 404 ask 9000/v3/chat/completions {chat("chat")}
        refuses 'no endpoint' ask 9000/v2/chat/completions {chat("acme/chat")}
        refuses 412 ask 9000/v3/chat/completions '{{model: chat}}'
        refuses '`eagle3` refuses' ask 9000/v3/chat/completions {threshold}
        refuses 'does not serve' ask 9000/v3/embeddings '{{"model": "acme/chat", "input": "a"}}'
        refuses connect ask 8000/v3/chat/completions {chat("acme/chat")}
        """),
        bash(f"ask 9000/v3/chat/completions {chat('acme/chat')}"),
        block("json", '{"model": "acme/chat", "choices": [{"message": {"content": "Hello!"}}]}'),
        bash("""
        docker logs chat | grep 'serves acme/chat'
        docker stop $(docker ps -q)
        refuses 'No such container' docker logs chat
        refuses connect curl -sS localhost:9000/v3/models
        """),
    )
    assert_passed(result)
    assert result.stand_ins == ["docker", "downloads", "export_model.py", "ovms"]
    assert not result.count("skipped")


def test_a_tree_with_a_wrong_folder_fails(run):
    result = run(EXPORTED, shown(TREE.replace("chat-eagle3", "chat-draft")))
    assert_failed(result, "tree", "acme-chat-draft")


def test_commands_are_refused_as_the_real_ones_are(run):
    pull = "--pull --source_model acme/chat --model_repository_path"
    result = run(
        HELPERS,
        bash(f"""
        refuses "can't open file" {EXPORT}
        {FETCH_SCRIPT}
        refuses 'models does not exist' {EXPORT}
        refuses 'write `--rest_port`' ovms --rest-port 8000
        refuses 'no flag `--quickly`' ovms {pull} m --quickly
        refuses 'takes a value' ovms {pull} m --cache_size
        refuses 'takes a number' ovms {pull} m --cache_size big
        refuses 'takes `text_generation`' ovms {pull} m --task chat
        ovms {pull} m
        test "$(ovms --list_models --model_repository_path m)" = acme/chat
        refuses 'no model in m/acme' ovms --rest_port 8000 --model_name a --model_path m/acme
        serve='--model_name a --model_path m/acme/chat'
        refuses 'needs `--rest_port`' ovms $serve
        refuses "draft's folder" ovms --rest_port 8000 $serve --draft_source_model acme/small
        ovms --add_to_config --config_path m/config.json --model_name acme/chat
        refuses 'cannot be combined' ovms --port 1 --config_path c.json --target_device GPU
        refuses 'already lists' ovms --add_to_config m --model_name acme/chat
        """),
    )
    assert_passed(result)


def test_mounts_ports_and_devices_are_honoured(run):
    pull = f"{IMAGE} --pull --source_model acme/chat --model_repository_path /m"
    serve = f"{IMAGE} --rest_port 8000 --model_name a --model_path /m/acme/chat"
    result = run(
        HELPERS,
        bash(f"""
        refuses 'belongs to root' docker run -u $(id -u) -v $PWD/absent:/m {pull}
        mkdir m
        refuses read-only docker run -v $PWD/m:/m:ro {pull}
        docker run --rm {pull} && test ! -e m/acme -a ! -e /m
        docker run --rm -u $(id -u) -v $PWD/m:/m {pull} && test -f m/acme/chat/graph.pbtxt
        refuses 'mounts: /data' docker run -d -v $PWD/m:/data {serve}
        refuses 'no GPU' docker run -d -v $PWD/m:/m {serve} --target_device GPU
        refuses 'taken as the image' docker run --group-add $(stat -c %g /dev/dri/render*) {serve}
        docker run -d --name a -p 8000:9999 -v $PWD/m:/m {serve}
        refuses connect curl -sS localhost:8000/v3/models
        refuses 'already allocated' docker run -d -p 8000:8000 -v $PWD/m:/m {serve}
        refuses 'already in use' docker run -d --name a -v $PWD/m:/m {serve}
        docker rm -f a
        docker run -d --name a --device /dev/dri -p 8000:8000 -v $PWD/m:/m \\
          {serve} --target_device GPU
        curl -f localhost:8000/v2/models/a/ready
        """),
    )
    assert_passed(result)


def test_a_task_flag_drops_the_draft_that_the_page_teaches(run, page):
    serve = "ovms --rest_port 8000 --model_name a --model_path models/acme/chat"
    result = run(
        "---\nrunthrough: {method: eagle3}\n---\n",
        EXPORTED,
        bash(serve),
        bash(f"{serve} --cache_size 2", "stop-servers"),
    )
    assert_failed(result, "speculation", "loaded no drafter")
    assert page.read_text().splitlines()[result.failure.line - 1].endswith("--cache_size 2")


def test_a_refusal_that_is_expected_and_does_not_come_fails(run):
    """The tests above rest on this."""
    assert_failed(run(HELPERS, bash("refuses stand-in ovms --version")), "command-failed")
