"""OpenVINO Model Server has one command, which pulls, configures or serves, by its flags."""

import posixpath

from msgspec.structs import replace

from runthrough.check.behaviours.exporting import aliases_of, list_model, place_model, write_model
from runthrough.check.behaviours.serving import draft_in_folder, new_server, require_head, start
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose, Server
from runthrough.check.files import Entry
from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.models import Draft, Listed
from runthrough.programs.usage import conflicts
from runthrough.spelling import words

# Any of these makes the server build its graph from the flags, and ignore the one on disk.
_TASK_FLAGS = words(
    """--task --draft_source_model --draft_model_path --draft_device --enable_prefix_caching
    --dynamic_split_fuse --max_num_seqs --max_num_batched_tokens --cache_size --pipeline_type
    --kv_cache_precision --max_prompt_len --model_distribution_policy --cache_interval_multiplier
    --reasoning_parser --tool_parser --enable_tool_guided_generation"""
)
_NOT_WITH_A_LIST = ("--model_name", "--model_path", "--target_device", "--plugin_config")


def run(context: CommandContext, call: Call) -> None:
    given = call.given
    if call.elided or not (given or call.open_ended):
        return
    if "--list_models" in given:
        if repository := _repository(context, call):
            context.use(repository, Purpose.LIST)
    elif "--add_to_config" in given or "--remove_from_config" in given:
        _edit_list(context, call)
    elif "--configure" in given and (folder := call.role("model_path")):
        _configure(context, call, folder)
    elif "--pull" in given:
        _pull(context, call)
    elif config := call.role("config"):
        _serve_list(context, call, config)
    else:
        _serve_model(context, call)


def _repository(context: CommandContext, call: Call) -> Argument | None:
    variable = context.variable("OVMS_MODEL_REPOSITORY_PATH")
    return call.role("repository") or (call.word.with_text(variable) if variable else None)


def _pull(context: CommandContext, call: Call) -> Argument | None:
    """Returns the model's folder."""
    source, repository = call.role("source") or call.role("name"), _repository(context, call)
    if source is None or repository is None:
        return None
    folder = repository.with_text(f"{repository.text}/{source.text}")
    context.use(repository, Purpose.WRITE)
    write_model(context, call, folder, source, context.model_at(folder.text))
    return folder


def _configure(context: CommandContext, call: Call, folder: Argument) -> None:
    context.use(folder, Purpose.MODEL)
    draft = _draft_of(context, call, folder)
    if model := context.model_at(folder.text):
        model = replace(model, draft=draft, draft_recorded=True)
        if task := call.role("task"):
            model = replace(model, task=task.text)
        place_model(context, folder, model, ["graph.pbtxt"])


def _edit_list(context: CommandContext, call: Call) -> None:
    """Older releases take the file, or its folder, as the value of the flag itself."""
    own = call.values("--add_to_config", "--remove_from_config")
    file = call.role("config") or next(iter(own), None) or _repository(context, call)
    name, repository = call.role("name"), call.role("repository")
    if file is None or name is None:
        return
    file = file if file.text.endswith(".json") else file.with_text(f"{file.text}/config.json")
    context.use(file, Purpose.WRITE)
    beside = posixpath.dirname(file.text.replace("\\", "/")) or "."
    if "--add_to_config" not in call.given:
        if (entry := context.entry_at(file.text)) and entry.listed:
            entry.listed.pop(name.text, None)
    elif path := call.role("model_path"):
        context.use(path.under(beside), Purpose.MODEL)
        list_model(context, file, name, path.under(beside))
    else:
        list_model(context, file, name, name.under(repository.text if repository else beside))


def _serve_list(context: CommandContext, call: Call, config: Argument) -> None:
    context.refuse(conflicts(call, "--config_path", (*_NOT_WITH_A_LIST, *_TASK_FLAGS)))
    context.use(config, Purpose.MODEL)
    server, file = new_server(context, call, call.role("port")), context.entry_at(config.text)
    server.models = _listed_in(file) if file else None
    if server.models is not None:
        models = [entry.model for entry in list(server.models.values())[-50:]]
        drafts = [model.recorded_draft for model in models if model and model.recorded_draft]
        server.draft, server.draft_known = drafts[-1] if drafts else None, all(models)
        if len(models) == 1 and models[0]:
            server.model, server.source = models[0], models[0].source
    start(context, server)


def _listed_in(file: Entry) -> dict[str, Listed] | None:
    """The server watches its file, so the live list is returned, and later additions count."""
    if file.text is None:
        return file.listed
    document = read_json("\n".join(line.text for line in file.text)).value
    try:
        models = [item["config"] for item in document.get("model_config_list", [])]
        names = [str(each["name"]) for each in models + document.get("mediapipe_config_list", [])]
    except (AttributeError, KeyError, TypeError):
        return None
    is_known = names and UNKNOWN not in "".join(names)
    return dict.fromkeys(names, Listed(file.span, None)) if is_known else None


def _serve_model(context: CommandContext, call: Call) -> None:
    source = call.role("source")
    folder = _pull(context, call) if source else call.role("model_path")
    if folder and not source:
        context.use(folder, Purpose.MODEL)
    server = new_server(context, call, call.role("port"))
    server.model = model = context.model_at(folder.text) if folder else None
    server.source = source.text if source else model.source if model else None
    _choose_draft(context, call, server, folder)
    require_head(context, server.draft, model)
    name = call.role("name") or (None if call.open_ended else source)
    if name and name.known and not (aliases_of(call) or (model and model.aliases)):
        server.models = {name.text: Listed(name.span, model)}
    start(context, server)


def _choose_draft(
    context: CommandContext, call: Call, server: Server, folder: Argument | None
) -> None:
    model, is_pulled = server.model, call.role("source") is not None
    is_known = not call.open_ended
    if is_pulled and (named := call.role("draft_source")):
        pulled = Draft(None, named.text if named.known else None, named.span)
        server.draft = (model and model.draft) or pulled
    elif any(flag in call.given for flag in _TASK_FLAGS):
        server.draft = _draft_of(context, call, folder)
    elif not is_pulled:  # It loads the graph that is in the folder.
        server.draft = model.recorded_draft if model else None
        is_known &= model is not None
    if (plugin := call.value("--plugin_config")) and "prompt_lookup" in plugin.text:
        server.draft = Draft("ngram", None, plugin.span)
    server.draft_known = is_known or server.draft is not None


def _draft_of(context: CommandContext, call: Call, folder: Argument | None) -> Draft | None:
    source = call.role("draft_source")
    path = call.role("draft_path") or (source and source.with_text(source.text.replace("/", "-")))
    return draft_in_folder(context, path, folder) if path else None
