"""The programs that send requests: curl, wget, PowerShell's cmdlets and load generators."""

from runthrough.check.behaviours.arguments import refuse_web_page
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.check.requests import LOCAL_URL, send, set_body
from runthrough.programs.arguments import Argument
from runthrough.programs.messages import code
from runthrough.programs.refusals import Refusal

_CURL_BODY_FLAGS = ("--data", "--data-raw", "--data-binary", "--json")
_WGET_NAMES_UNKNOWN = ("-r", "--recursive", "-i", "-x", "--content-disposition")
_TEXT_BACKENDS = ("openai", "vllm")


def send_load(context: CommandContext, call: Call) -> None:
    host, port, endpoint = map(call.role_or_default, ("host", "port", "endpoint"))
    url = call.role("url")
    if url is None and port:
        url = port.with_text(f"{host.text if host else 'localhost'}:{port.text}")
    url = url or call.role_or_default("url")
    if url is None or call.elided:
        return
    path = endpoint.text if endpoint else call.program.endpoint
    if (backend := call.role("backend")) and path.endswith("/completions"):
        is_chat = path.endswith("/chat/completions")
        if backend.text in _TEXT_BACKENDS if is_chat else backend.text == "openai-chat":
            message = f"the {code(backend.text)} backend cannot use {code(path)}"
            fix = "make the backend and the endpoint agree"
            context.refuse(Refusal("wrong-endpoint", backend, message, fix))
    whole = url.with_text(url.text.rstrip("/") + path)
    if request := send(context, whole, call.role("body"), call.role("name")):
        request.invocation = call
        request.path = request.path if path else None  # The client adds a path of its own.


def curl(context: CommandContext, call: Call) -> None:
    given, body, form = call.given, _curl_body(context, call), _curl_form(context, call)
    urls = [*call.values("--url"), *call.positionals]
    is_known = not call.open_ended and not form and all(url.known for url in urls)
    for index, url in enumerate(urls):
        is_url = index == 0 or "://" in url.text or LOCAL_URL.match(url.text)
        if is_url and (request := send(context, url, None if index else body)):
            request.invocation = call
            if form:
                set_body(request, form)
            if is_known:
                headers = call.values("--header")
                request.posts = not given.keys().isdisjoint((*_CURL_BODY_FLAGS, "--data-urlencode"))
                request.says_json = "--json" in given or any(
                    "json" in header.text or not header.known for header in headers
                )
        _curl_save(context, call, url, index)


def _curl_body(context: CommandContext, call: Call) -> Argument | None:
    """Returns the body, if there is one and it is meant as JSON."""
    bodies = call.values(*_CURL_BODY_FLAGS)
    if len(bodies) != 1:
        return None
    body = bodies[0]
    if body.text.startswith("@"):
        if body.text != "@-":
            context.use(body.with_text(body.text[1:]), Purpose.READ)
        if not (lines := context.lines_of(body.text[1:])):
            return None
        body = Argument.of(lines)
    says_json = any("json" in header.text for header in call.values("--header"))
    if not says_json and not body.text.lstrip(" \n'").startswith("{"):
        return None
    context.read_json(body, "the server")
    return body


def _curl_form(context: CommandContext, call: Call) -> dict[str, str]:
    form = {}
    for field in call.values("--form"):
        key, _, value = field.text.partition("=")
        form[key] = value.strip('"')
        if value.startswith("@"):
            context.use(field.with_text(value[1:].partition(";")[0].strip('"')), Purpose.READ)
    return form


def _curl_save(context: CommandContext, call: Call, url: Argument, index: int) -> None:
    outputs, folder = call.values("--output"), call.value("--output-dir")
    if index < len(outputs):
        if "--create-dirs" not in call.given and not folder:
            _need_folder_of(context, outputs[index])
        _save(context, url, folder, outputs[index])
    elif "--remote-name" in call.given or "--remote-name-all" in call.given:
        _save(context, url, folder, None)


def wget(context: CommandContext, call: Call) -> None:
    file = call.value("--output-document")
    folder = None if file else call.value("--directory-prefix")
    if file:
        _need_folder_of(context, file)
    if not call.given.keys().isdisjoint(_WGET_NAMES_UNKNOWN):
        context.may_write_near(f"{folder.text}/" if folder else "")
    for url in call.positionals:
        if request := send(context, url):
            request.invocation = call
        _save(context, url, folder, file)


def web_cmdlet(context: CommandContext, call: Call) -> None:
    url = call.value("-uri") or next((each for each in call.arguments if "://" in each.text), None)
    if url is None:
        return
    given, body = call.given, call.value("-body")
    if body:
        context.read_json(body, "the server")
    is_splatted = call.arguments[-1].word.raw.startswith("@")  # Such parameters may say anything.
    if (request := send(context, url, body)) and not is_splatted:
        request.posts = "-method" in given and ("-body" in given or "-infile" in given)
        request.says_json = "-contenttype" in given or "-headers" in given
    if file := call.value("-outfile"):
        _save(context, url, None, file)


def _save(
    context: CommandContext, url: Argument, folder: Argument | None, file: Argument | None
) -> None:
    if file and file.text in ("-", "/dev/null", "nul", "NUL"):
        return
    refuse_web_page(context, url)
    name = file or url.with_text(url.text.partition("?")[0].rstrip("/").rpartition("/")[2])
    context.make(name.under(folder.text) if folder else name, is_file=True, opaque=True)


def _need_folder_of(context: CommandContext, file: Argument) -> None:
    folder = file.text.replace("\\", "/").rpartition("/")[0]
    if folder and not folder.startswith(("/dev", "/tmp")):
        word = file.word.cut(max(file.word.raw.find(file.written), 0))
        written = word._replace(raw=file.written[: file.written.replace("\\", "/").rfind("/")])
        context.use(Argument(folder, written), Purpose.WRITE_INTO)
