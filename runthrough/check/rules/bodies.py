"""Rules about what a request carries, and about the response that is shown."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Request
from runthrough.check.rules.registry import Fault, route_rule
from runthrough.check.rules.targets import expects_failure, request_targets
from runthrough.check.world import World
from runthrough.pages.model import Shell
from runthrough.programs.arguments import UNKNOWN, read_json
from runthrough.programs.bodies import FIELDS, missing_field
from runthrough.programs.messages import code, listing
from runthrough.spelling import near_miss

_OTHER_REAL_KEYS = ("inputs", "top_n", "top_a", "prompts")
_SHOWN_MODEL = re.compile(r'"(model|id)"\s*:\s*"([^"]+)"|^\s*"([^"]+)"\s*:\s*\{\s*$')


@route_rule("requests")
def incomplete_request(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""A completion request lacks the body, a field or a header that the server needs.

    Example:
          ```bash
          vllm serve acme/chat &
          curl localhost:8000/v1/completions \
        +   -H "Content-Type: application/json" \
            -d '{"model": "acme/chat", "prompt": "Hi"}'
          ```
    """
    for target in request_targets(analysis, world):
        request, path = target.request, target.request.path or ""
        servers = [s.invocation.description.server for s in target.addressed if s.invocation]
        is_exempt = request.guessed or expects_failure(request.block)
        if not path.endswith("/completions") or not servers or is_exempt:
            continue
        is_whole = request.body and UNKNOWN not in request.body and not _is_generated(request)
        fields = ["model"] if all(traits.needs_model for traits in servers) else []
        if not request.body.keys() & {"prompt", "messages"}:
            fields += filter(None, [missing_field(path, request.body)])
        if request.posts is False:
            yield Fault.at(request, f"{code(path)} takes a POST with a body, and this is none")
        elif is_whole and (missing := [name for name in fields if name not in request.body]):
            yield Fault(request.start_line, f"this request has no {listing(missing)}")
        elif request.says_json is False and all(traits.needs_json_header for traits in servers):
            message = "the server takes the body as JSON only if a header says that it is"
            yield Fault.at(request, message, fix="add `Content-Type: application/json`")


def _is_generated(request: Request) -> bool:
    """A load generator adds fields of its own."""
    return request.invocation is not None and request.invocation.description.does == "request"


@route_rule("requests")
def invalid_json(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""A request body, an option or a file is not valid JSON after the shell removes its quotes.

    Example:
          ```bat
        - curl localhost:8000/v1/completions -d "{"prompt": "Hi"}"
        + curl localhost:8000/v1/completions -d "{\"prompt\": \"Hi\"}"
          ```
    """
    for argument, reader, json, shell, command in world.json_texts:
        word = argument.word
        if json.value is not None and not isinstance(json.value, dict | list):
            yield Fault.at(argument, f"{reader} takes a JSON object, not {code(argument.text)}")
        if not json.error or word.line in analysis.expected_failures:
            continue
        if shell is Shell.POWERSHELL and not read_json(argument.text.replace('\\"', '"')).error:
            message = "PowerShell 7 keeps these backslashes, so the JSON works only in 5.1"
            is_cmdlet = command.name.lower().startswith("invoke-")
            if is_cmdlet:
                message = "a cmdlet gets these backslashes as they stand, so this is not JSON"
            yield Fault.at(argument, message, fix="remove the backslashes", certain=is_cmdlet)
            continue
        stripped = argument.text.count('"') < word.raw.count('"') - word.raw.count('\\"') - 2
        yield Fault.at(
            argument.lines[min(json.error_row, argument.text.count("\n"))].stripped(),
            f"{reader} gets {code(argument.text)}, which is not JSON: {json.error}",
            fix=f"{shell} takes the inner quotes away: escape them" if stripped else "",
        )


@route_rule("requests")
def misspelt_field(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A field in a request looks like a typo of one that the API has.

    Servers either ignore such a field or refuse the request.

    Example:
          ```bash
        - curl localhost:8000/v1/completions -d '{"prompt": "Hi", "max_token": 20}'
        + curl localhost:8000/v1/completions -d '{"prompt": "Hi", "max_tokens": 20}'
          ```
    """
    for request in world.requests:
        if expects_failure(request.block) or not (request.path or "").endswith("completions"):
            continue
        for key in request.body:
            is_real = key in FIELDS or key in _OTHER_REAL_KEYS
            if not is_real and (meant := near_miss(key, FIELDS)):
                message = f"the API has no field {code(key)}"
                yield Fault.at(request.span_of(key), message, fix=f"write {code(meant)}")


@route_rule("requests")
def stale_output(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The response on the page names a different model than the request or the server does.

    Example:
          ```bash
          curl localhost:8000/v1/completions -d '{"model": "helpdesk", "prompt": "Hi"}'
          ```

          ```json
        - {"model": "old-bot", "choices": []}
        + {"model": "helpdesk", "choices": []}
          ```
    """
    served = {
        a.request: [n for s in a.addressed for n in s.models or [UNKNOWN]]
        for a in request_targets(analysis, world)
    }
    last_of_block = {request.block: request for request in world.requests}
    for block, request in last_of_block.items():
        if (shown := world.outputs.get(block)) is None:
            continue
        lists_models = (request.path or "").endswith(("/models", "/config"))
        expected = served.get(request, []) if lists_models else [request.model or UNKNOWN]
        wanted = ("id" if "models" in (request.path or "") else None) if lists_models else "model"
        for line in shown.lines if expected and UNKNOWN not in expected else ():
            found = '"' in line.text and _SHOWN_MODEL.search(line.text)
            if not found or found[1] != wanted:
                continue
            name = found[2] or found[3]
            if name not in expected and "..." not in name and "<" not in name:
                message = (
                    f"this shows {code(name)}, but line {request.line} gets {listing(expected)}"
                )
                yield Fault.at(
                    line.span_of(name), message, request, "paste the real output", certain=False
                )
            break
