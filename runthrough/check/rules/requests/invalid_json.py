r"""A request body, an option or a file is not valid JSON after the shell removes its quotes.

Example:
      ```bat
    - curl localhost:8000/v1/completions -d "{"prompt": "Hi"}"
    + curl localhost:8000/v1/completions -d "{\"prompt\": \"Hi\"}"
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.rules.requests.targets import expects_failure
from runthrough.check.world import World
from runthrough.pages.model import Shell
from runthrough.programs.arguments import read_json
from runthrough.programs.messages import code

_UNFILLED = re.compile(r"\$\{\w+\}|\b(?:[a-z]+_\w+|[A-Z][A-Z_]{2,})\b")
_KEY_AND_VALUE = re.compile(r"\w+=")


@system_rule(ERROR)
def invalid_json(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for argument, reader, json, shell, command, needs_object in world.json_texts:
        if needs_object and json.value is not None and not isinstance(json.value, dict | list):
            yield Fault(argument, f"{reader} takes a JSON object, not {code(argument.text)}")
        # Some versions of a program take `key=value` too.
        if not json.error or not argument.text or _KEY_AND_VALUE.match(argument.text):
            continue
        if not read_json(_UNFILLED.sub("0", argument.text)).error:
            continue  # `${name}`, `your_id` and `PORT` may be for the reader to fill in.
        block = analysis.block_at(argument.line)
        if block and expects_failure(block):
            continue
        if shell is Shell.POWERSHELL and not read_json(argument.text.replace('\\"', '"')).error:
            # Windows PowerShell 5.1 needs these backslashes, but only on the way to a program.
            if command.name.lower().startswith("invoke-"):
                message = "a cmdlet gets these backslashes as they stand, so this is not JSON"
                yield Fault(argument, message, fix="remove the backslashes")
            continue
        is_for_described = any(server.invocation for server in world.servers)
        if not is_for_described and not read_json(argument.text.replace("\n", " ")).error:
            continue  # Some servers accept a line break in a string.
        raw = argument.word.raw
        lost_quotes = argument.text.count('"') < raw.count('"') - raw.count('\\"') - 2
        yield Fault(
            argument.lines[min(json.error_row, argument.text.count("\n"))].stripped(),
            f"{reader} gets {code(argument.text)}, which is not JSON: {json.error}",
            fix=f"{shell} takes the inner quotes away: escape them" if lost_quotes else "",
        )
