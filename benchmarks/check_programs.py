"""How long does `runthrough check --ask-programs` take over 130 different vLLM commands?

    python benchmarks/check_programs.py ENVIRONMENT

ENVIRONMENT has vLLM installed. `make test-peers` makes one in build/peer-environments/vllm.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

COMMANDS = 130
SERVE = """vllm serve acme/chat --seed {} --tensor-parallel-size 8 --max-model-len 32k \\
  --enable-auto-tool-choice --tool-call-parser hermes --compilation-config.mode 3 \\
  --speculative-config '{{"method": "mtp", "num_speculative_tokens": 2}}'"""
BENCH = "vllm bench serve --model acme/chat --seed {} --dataset-name random --num-prompts 16"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("environment", type=Path)
    variables = os.environ | {"VIRTUAL_ENV": str(parser.parse_args().environment.absolute())}
    commands = ((SERVE if number % 4 else BENCH).format(number) for number in range(COMMANDS))
    with TemporaryDirectory() as folder:
        page = Path(folder, "page.md")
        page.write_text("".join(f"```bash\n{each}\n```\n\n" for each in commands), "utf-8")
        check = [sys.executable, "-m", "runthrough", "check", "--ask-programs", "--format=json"]
        start = time.perf_counter()
        done = subprocess.run([*check, page], env=variables, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - start
    asked = json.loads(done.stdout).get("commands_asked", 0)
    print(f"{asked} of {COMMANDS} commands were judged, in {seconds:.1f} s")
    return 0 if asked == COMMANDS else 1


if __name__ == "__main__":
    sys.exit(main())
