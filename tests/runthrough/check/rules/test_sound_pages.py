"""Pages that are right, though they look like faults; and beside some, the fault itself."""

import pytest

from tests.runthrough.checked import block, found

FETCH = "hf download acme/b --local-dir models/b"
MOUNT = "docker run -p 8000:8000 -v $PWD/models:/models vllm/vllm-openai --model /models/b"
SHELL = "docker run -it --rm -p 9000:8000 -v $PWD:/src debian bash"
TREE = block("models\n└── other", "text")

SOUND = {
    "in the background": block(f"{FETCH}\nmkdir x\ncd x && ls &\n{MOUNT}"),
    "after ssh": block(f"{FETCH}\nssh gpu\nvllm serve /data/models/b"),
    "in a pod": block(f"{FETCH}\nkubectl exec -it dev -- bash\nvllm serve /models/b"),
    "said to be inside": block("docker run -d -v $PWD/m:/models debian sleep 9")
    + "Inside the container, run:\n"
    + block("vllm serve /models/b"),
    "a published port": block(f"{SHELL}\nvllm serve a/b") + block("curl localhost:9000/health"),
    "two ends": "## Install with pip\n"
    + block("curl -O https://example.org/a.py")
    + "## Test from source\n"
    + block("python a.py"),
    "no or": "## A\n" + block("echo > a.py") + "## OR queries\n" + block("python a.py"),
    "backticks of lines": block("ID=`\n  docker ps -q\n`"),
    "a synopsis": block("tool [options]\n  --port PORT"),
    "lines for Windows": block("export A=1\n# Windows\nset A=1"),
    "an offer in a comment": block("vllm serve a/Wren-8B  # a/Wren-3B works too"),
    "a command in a comment": block("# vllm serve a/Wren-3B\nvllm serve a/Wren-8B"),
    "a fence in a string": block('A = """\n    ```json\n    ```\n"""', "python"),
    "subshell": block(f"{FETCH}\nmkdir x\n(cd x && ls)\n{MOUNT}"),
    "subshell of lines": block(f"{FETCH}\nmkdir x\n(\n  cd x\n  (ls)\n)\n{MOUNT}"),
    "bash -c": block(f"{FETCH}\nmkdir x\nbash -c 'cd x && ls'\n{MOUNT}"),
    "conditional cd": block(f"{FETCH}\nmkdir x\nif false; then cd x; fi\n{MOUNT}"),
    "inside a container": block(f"mkdir app\n{SHELL}") + block("cd /src/app\ncd /opt\ncat $CONF"),
    "inside by exec": block(
        "docker run -d --name d -v $PWD:/w debian\ndocker exec -it d sh\ncd /w"
    ),
    "server inside": block(SHELL) + block("vllm serve a/b &\ncurl localhost:8000/health"),
    "asked from the host": block(f"{SHELL}\nvllm serve a/b")
    + "In another terminal:\n"
    + block("curl localhost:9000/health"),
    "after exit": block(f"{FETCH}\n{SHELL}\ncd /opt\nexit\nvllm serve ./models/b"),
    "written and read inside": block(
        "docker run acme/a sh -c 'hf download a/b --local-dir /m; ls /m'"
    ),
    "docker's switches": block("docker run --rm -q --sig-proxy --oom-kill-disable acme/a"),
    "a newer switch": block("docker run --rm --turbo acme/a"),
    "port range": block(
        "docker run -p 8000-8002:8000-8002 vllm/vllm-openai --model a/b --port 8001"
    ),
    "adapter alias": block(
        "ovms --rest_port 80 --model_repository_path m --source_model a/b "
        "--source_loras x=a/x,y=a/y &\n"
        """curl localhost/v3/completions -d '{"model": "y", "prompt": "Hi"}'"""
    ),
    "hub id": block("python -m tool --model acme/one\nvllm serve acme/two"),
    "process substitution": block("curl https://example.org -o >(gzip > a.gz) \\\n  -s"),
    "comment in an array": block('ARGS=(\n  --seed 1  # it\'s fixed\n)\ntool "${ARGS[@]}"'),
    "here-document in a substitution": block("A=$(cat <<END\nit's (fine\nEND\n)\necho $A"),
    "verbose curl": block(
        "curl -v https://example.org\n* Trying\n> Content-Type: a\n< content-type: b"
    ),
    "path placeholder": "Replace the path:\n" + block("hf download a/b --local-dir </path/to/b>"),
    "arithmetic": block("n=1\n((n << 2))"),
    "caret": block("ls | grep -c ^"),
    "root of a drive": block("cd \\\ndir", "bat"),
    "options to add": "Add these:\n" + block("--seed 1 \\\n--port 2 \\"),
    "start of a command": "Each command starts with:\n" + block("docker compose exec \\"),
    "python fragment": block('reply = requests.get("https://example.org")', "python"),
    "todo in a sentence": block("tool --prompt 'List each TODO here'\ngrep -r TODO ."),
    "block ended by its quote": "> ```bash\n> ls\n\nText.\n\n" + block("ls"),
    "fence in output": "It prints:\n\n```\n<a>\n```json\n{}\n```</a>\n```\n",
    "example tree": block(FETCH) + "For example, another might hold:\n" + TREE,
    "own input": "## In\n"
    + block("cat a.wav")
    + "## Out\n"
    + block("curl https://example.org -o a.wav"),
    "short link text": "[acme/Lark](https://huggingface.co/acme/lark_tts)\n",
    "comment offers another": block("# For less memory, use acme/Lark-1B\nvllm serve acme/Lark-8B"),
    "fits one gpu": "It fits on one single GPU. To split it:\n" + block("vllm serve a/b -tp 2"),
    "unlabelled shell": block('$env:A="1"', "powershell") + "## B\n" + block("a | B=1 sh", "shell"),
}

FAULTY = {
    "cd outside a subshell": (block(f"{FETCH}\nmkdir x\n(ls); cd x\n{MOUNT}"), ["5 wrong-mount"]),
    "relative, after ssh": (block(f"ssh gpu\n{FETCH}\nvllm serve ./models/c"), ["4 missing-path"]),
    "not the start of a command": (
        "Start with the small model:\n" + block("./serve.sh --port 1 \\"),
        ["3 dangling-continuation"],
    ),
    "one wrong name, twice": (
        block("docker run -d --name chat-1 acme/a\ndocker logs chat\ndocker stop chat"),
        ["3 container-name"],
    ),
    "begun at home": (block("git clone https://example.org/app\ncd ~/app"), ["3 missing-path?"]),
    "variable of a subshell": (block("(A_B=1)\necho $A_B"), ["3 unset-variable"]),
    "wrong port inside": (
        block(f"{SHELL}\nvllm serve a/b &\ncurl localhost:9000/health"),
        ["4 wrong-port"],
    ),
    "back on the host": (
        block(f"{FETCH}\n{SHELL}\nexit\nvllm serve ./models/c"),
        ["5 missing-path"],
    ),
    "claimed tree": (block(FETCH) + "You should now have:\n" + TREE, ["7 wrong-tree"]),
    "one wrong mark, twice": (block("tool ^\n  --a ^\n  --b"), ["2 wrong-continuation"]),
    "todo as a value": (block("vllm serve a/b --served-model-name=TODO"), ["2 placeholder"]),
    "one wrong port, asked twice": (
        block("vllm serve a/b --port 1 &\ncurl localhost:8000/health\ncurl localhost:8000/metrics"),
        ["3 wrong-port"],
    ),
}


@pytest.mark.parametrize("page", SOUND.values(), ids=SOUND)
def test_a_sound_page_gets_no_finding(page):
    assert found(page) == []


@pytest.mark.parametrize(("page", "expected"), FAULTY.values(), ids=FAULTY)
def test_the_fault_beside_it_gets_one(page, expected):
    assert found(page) == expected
