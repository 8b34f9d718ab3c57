"""The time from `specserve serve` to its first answer, against that of `import torch`."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from specserve.bench.client import Client
from specserve.bench.deployment import SPECSERVE, export, exported_speculation, free_port
from specserve.bench.recipes import read_recipe
from specserve.bench.verdict import Ratio

CONFIGS = read_recipe(Path(__file__).with_name("recipes.yaml"))


def seconds_to_import_torch() -> float:
    """Without the interpreter's own ending, which a server does not wait for either."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import os, torch; os._exit(0)"], check=True)
    return time.perf_counter() - started


def seconds_to_serve(folder: Path, speculation: str | None) -> float:
    port, started = free_port(), time.perf_counter()
    words = ["serve", "--model_path", str(folder), "--model_name", "m", "--rest_port", str(port)]
    words += ["--rest_bind_address", "127.0.0.1"]
    words += ["--speculative-config", speculation] if speculation else []
    with subprocess.Popen([*SPECSERVE, *words], stderr=subprocess.DEVNULL) as server:
        try:
            while not Client(f"http://127.0.0.1:{port}/v1").metrics():
                if server.poll() is not None:
                    raise SystemExit(f"the server stopped: specserve {' '.join(words)}")
                time.sleep(0.05)
            return time.perf_counter() - started
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", choices=CONFIGS, default="fast-draft-1.7b")
    parser.add_argument("--turns", type=int, default=5, metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        server = export(CONFIGS[args.config], scratch), exported_speculation(CONFIGS[args.config])
        print(f"First start: {seconds_to_serve(*server):.1f} s")
        turns = [(seconds_to_import_torch(), seconds_to_serve(*server)) for _ in range(args.turns)]
    imports, starts = zip(*turns, strict=True)
    print(f"Later starts: {median(starts):.1f} s. import torch: {median(imports):.1f} s")
    print(f"A start over the import: {Ratio.of(imports, starts)}")


if __name__ == "__main__":
    main()
