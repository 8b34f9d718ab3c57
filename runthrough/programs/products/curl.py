"""curl: its requests, and the files that it reads and saves."""

from runthrough.programs.arguments import Argument
from runthrough.programs.downloads import LOCAL_URL, download, needs_folder
from runthrough.programs.effects import Access, Effects, Machine, Purpose, ReadJson, Send
from runthrough.programs.invocation import Invocation

_BODY_FLAGS = ("--data", "--data-raw", "--data-binary", "--json")


def run(invocation: Invocation, machine: Machine) -> Effects:
    given = invocation.given
    bodies = [value for flag in _BODY_FLAGS for value in invocation.values(flag)]
    body = bodies[0] if len(bodies) == 1 else None
    if body and body.text.startswith("@"):
        if body.text != "@-":
            yield Access(body.with_text(body.text[1:]), Purpose.READ)
        body = Argument.of(lines) if (lines := machine.text_of(body.text[1:])) else None
    says_json = any("json" in h.text or not h.known for h in invocation.values("--header"))
    is_json = any("json" in header.text for header in invocation.values("--header"))
    if body and not is_json and not body.text.lstrip(" \n'").startswith("{"):
        body = None
    form = {}
    for field in invocation.values("--form"):
        key, _, value = field.text.partition("=")
        form[key] = value.strip('"')
        if value.startswith("@"):
            yield Access(field.with_text(value[1:].partition(";")[0].strip('"')), Purpose.READ)
    if body:
        yield ReadJson(body, "the server")
    urls = [*invocation.values("--url"), *invocation.positionals]
    outputs, folder = invocation.values("--output"), invocation.value("--output-dir")
    is_known = not invocation.open_ended and not form and all(url.known for url in urls)
    posts = (bool(bodies) or "--data-urlencode" in given) if is_known else None
    for index, url in enumerate(urls):
        if index == 0 or "://" in url.text or LOCAL_URL.match(url.text):
            header = (says_json or "--json" in given) if is_known else None
            yield Send(
                url, "", None if index else body, form or None, posts=posts, says_json=header
            )
        if index < len(outputs):
            if "--create-dirs" not in given and not folder:
                yield from needs_folder(outputs[index])
            yield from download(url, folder, outputs[index])
        elif "--remote-name" in given or "--remote-name-all" in given:
            yield from download(url, folder, None)
