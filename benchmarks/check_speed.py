"""How fast is `runthrough check`, start-up included, with ShellCheck beside it?

    python benchmarks/check_speed.py FOLDER [--pages 300] [--repeats 3]
    python benchmarks/check_speed.py FOLDER --in-place --pages 1000
    python benchmarks/check_speed.py FOLDER --against OTHER_CHECKOUT
    python benchmarks/check_speed.py FOLDER --growth --pages 500

The folder's pages that hold commands are copied in turn until there are `--pages` of them. Each
copy is made different from the others, so that no cache can help. ShellCheck gets only the bash
blocks, already pulled out into one script for each page. Each figure is the best of the repeats.

With `--in-place`, the first `--pages` of them are checked where they stand, so that each is read
with its repository. The folder may hold several repositories.

`--against` compares the CPU time that this checkout and another take for the folder. `--growth`
compares the CPU time for `--pages` copies in one folder with that for four times as many.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from compileall import compile_dir
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import runthrough
from runthrough.pages import Page, Shell, read_page
from runthrough.pages.search import search
from runthrough.plan.routes import Walkthrough

CHECK = [sys.executable, "-m", "runthrough", "check", "--format", "json"]
CHECKOUT = Path(runthrough.__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--in-place", action="store_true")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--growth", action="store_true")
    args = parser.parse_args()
    compile_dir(CHECKOUT / "runthrough", quiet=1)  # as an installer does
    originals = [page for page in map(read_page, search([args.folder]).pages) if page.blocks]

    if args.against:
        compare_checkouts(Path(args.folder), args.against, args.repeats)
        return
    if args.growth:
        measure_growth(originals, args.pages)
        return

    def seconds(command: list[str], paths: list[Path]) -> float:
        times = []
        for _ in range(args.repeats):
            started = time.perf_counter()
            done = subprocess.run([*command, *paths], stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - started)
            if done.returncode > 1:
                sys.exit(f"{command[0]} failed")
        return min(times)

    if args.in_place:
        paths = [page.path for page in originals[: args.pages]]
        print(f"{len(paths)} pages with their repositories: {seconds(CHECK, paths):.2f} s")
        by_size = sorted(paths, key=lambda path: path.stat().st_size)
        spread = sorted(seconds(CHECK, [path]) for path in by_size[:: max(len(paths) // 20, 1)])
        print(f"one page, of {len(spread)}: median {median(spread):.2f} s, most {spread[-1]:.2f} s")
        print(f"the largest page alone: {seconds(CHECK, by_size[-1:]):.2f} s")
        return

    with tempfile.TemporaryDirectory() as folder:
        pages, scripts = [], []
        for number, page in enumerate(islice(cycle(originals), args.pages)):
            pages.append(write(Path(folder, f"{number}.md"), distinct(page, number)))
            scripts.append(write(Path(folder, f"{number}.sh"), bash_of(page)))
        megabytes = sum(path.stat().st_size for path in pages) / 1e6
        ours = seconds(CHECK, pages)
        print(f"{len(pages)} pages, {megabytes:.1f} MB: {ours:.2f} s")
        if shutil.which("shellcheck"):
            theirs = seconds(["shellcheck", "--shell=bash", "--format=json"], scripts)
            print(f"ShellCheck on their bash: {theirs:.2f} s, {theirs / ours:.1f} times as long")
        else:
            print("ShellCheck: not run, as it is not installed")
        largest = max(pages, key=lambda path: path.stat().st_size)
        print(f"the largest page alone: {seconds(CHECK, [largest]):.2f} s")
        for copies in (20, 80, 320):
            joined = "".join(path.read_text("utf-8") for path in islice(cycle(pages), copies))
            taken = seconds(CHECK, [write(Path(folder, "joined.md"), joined)])
            print(f"{copies} pages joined into one, {len(joined) / 1e6:.1f} MB: {taken:.2f} s")


def cpu_seconds(folder: Path, checkout: Path = CHECKOUT) -> float:
    """Returns the CPU time of one check, with that of its workers."""
    before = os.times()
    done = subprocess.run([*CHECK, folder.resolve()], cwd=checkout, stdout=subprocess.DEVNULL)
    after = os.times()
    if done.returncode > 1:
        sys.exit(f"the check in {checkout} failed")
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def compare_checkouts(folder: Path, other: Path, repeats: int) -> None:
    compile_dir(other / "runthrough", quiet=1)
    pairs = [(cpu_seconds(folder), cpu_seconds(folder, other)) for _ in range(repeats)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    print(f"CPU time: {ours:.2f} s here and {theirs:.2f} s there, a ratio of {ours / theirs:.2f}")


def measure_growth(originals: list[Page], count: int) -> None:
    times = []
    for pages in (count, 4 * count):
        with tempfile.TemporaryDirectory() as folder:
            for number, page in enumerate(islice(cycle(originals), pages)):
                write(Path(folder, f"{number}.md"), distinct(page, number))
            times.append(cpu_seconds(Path(folder)))
        print(f"{pages} pages in one folder: {times[-1]:.2f} s of CPU time")
    print(f"four times the pages take {times[1] / times[0]:.1f} times as long")


def distinct(page: Page, number: int) -> str:
    """Python is parsed once for each distinct text, so each copy gets a comment of its own."""
    return re.sub(r"(?m)^(```python)$", rf"\1\n# copy {number}", "\n".join(page.lines)) + "\n"


def bash_of(page: Page) -> str:
    routes = [route for route in Walkthrough(page).systems if route.shell is Shell.BASH]
    return "".join(s.script for route in routes[:1] for s in route.steps if s.block.is_commands)


def write(path: Path, text: str) -> Path:
    path.write_text(text, "utf-8")
    return path


if __name__ == "__main__":
    main()
