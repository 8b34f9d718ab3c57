"""OpenVINO Model Server: one command that pulls, configures or serves, by its flags."""

import posixpath

from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.exports import add_to_config, leave_model
from runthrough.programs.invocation import Invocation
from runthrough.programs.servers import load_draft, start_server
from runthrough.simulation.facts import Purpose, Server
from runthrough.simulation.files import Draft, Entry, Listed, Model
from runthrough.simulation.world import CommandContext
from runthrough.spelling import words

# Any of these makes the server build its graph from the flags, and ignore the one on disk.
TASK_FLAGS = words(
    """--task --draft_source_model --draft_model_path --draft_device --enable_prefix_caching
    --dynamic_split_fuse --max_num_seqs --max_num_batched_tokens --cache_size --pipeline_type
    --kv_cache_precision --max_prompt_len --model_distribution_policy --cache_interval_multiplier
    --reasoning_parser --tool_parser --enable_tool_guided_generation"""
)


def ovms(context: CommandContext, invocation: Invocation) -> None:
    given = invocation.given
    if invocation.elided or "--version" in given or "--list_models" in given or not given:
        return
    if "--add_to_config" in given:
        _add_to_config(context, invocation)
    elif "--remove_from_config" in given:
        _remove_from_config(context, invocation)
    elif "--configure" in given:
        _configure(context, invocation)
    elif "--pull" in given:
        _pull(context, invocation)
    else:
        _serve(context, invocation)


def _repository(context: CommandContext, invocation: Invocation) -> Argument | None:
    variable = invocation.variables.get("OVMS_MODEL_REPOSITORY_PATH")
    default = Argument(variable, context.command.words[0]) if variable else None
    return invocation.role("repository") or default


def _pull(context: CommandContext, invocation: Invocation) -> Model | None:
    source = invocation.role("source") or invocation.role("name")
    repository = _repository(context, invocation)
    if source is None or repository is None:
        return None
    context.use(repository, Purpose.WRITE)
    folder = repository.with_text(f"{repository.text}/{source.text}")
    earlier = context.world.files.get(context.host_path(context.seen_path(folder.text)))
    exported = earlier.model if earlier else None
    entry = leave_model(context, invocation, folder, source)
    if entry and entry.model and exported and exported.draft and not entry.model.draft:
        entry.model.draft, entry.model.draft_recorded = exported.draft, False
    return entry.model if entry else None


def _configure(context: CommandContext, invocation: Invocation) -> None:
    path = invocation.role("model_path")
    use = context.use(path, Purpose.MODEL) if path else None
    if use and use.entry and (old := use.entry.model):
        device = invocation.role("device")
        model = use.entry.model = Model(old.source, old.line, device.text if device else None)
        if draft := invocation.role("draft_source") or invocation.role("draft_path"):
            model.draft, model.draft_recorded = Draft(None, None, draft.line), True


def _config_of(context: CommandContext, invocation: Invocation, flag: str) -> Argument | None:
    """Older releases take the file, or its folder, as the value of the flag itself."""
    values = invocation.values(flag)
    config = invocation.role("config") or (values[0] if values else None)
    config = config or _repository(context, invocation)
    if config and not config.text.endswith(".json"):
        return config.with_text(f"{config.text}/config.json")
    return config


def _add_to_config(context: CommandContext, invocation: Invocation) -> None:
    config, name = _config_of(context, invocation, "--add_to_config"), invocation.role("name")
    if config is None or name is None:
        return
    use = context.use(config, Purpose.WRITE)
    model = None
    if use and (path := invocation.role("model_path")):
        found = context.use(path, Purpose.MODEL, base=posixpath.dirname(use.seen))
        model = found.entry.model if found and found.entry else None
    add_to_config(context, config, name, model)


def _remove_from_config(context: CommandContext, invocation: Invocation) -> None:
    config, name = _config_of(context, invocation, "--remove_from_config"), invocation.role("name")
    entry = config and context.world.files.get(context.host_path(context.seen_path(config.text)))
    if entry and entry.listed and name:
        entry.listed.pop(name.text, None)


def _serve(context: CommandContext, invocation: Invocation) -> None:
    server = start_server(context, invocation)
    source, name = invocation.role("source"), invocation.role("name")
    if config := invocation.role("config"):
        _serve_listed(context, server, config)
        return
    server.draft_known = not invocation.open_ended
    if source:
        server.model = _pull(context, invocation)
        server.source = source.text
        if draft := invocation.role("draft_source"):
            pulled = server.model.draft if server.model else None
            server.draft = pulled or Draft(None, draft.text if draft.known else None, draft.line)
        repository = _repository(context, invocation)
        folder = context.seen_path(f"{repository.text}/{source.text}") if repository else None
    else:
        folder = _serve_folder(context, invocation, server)
    if path := invocation.role("draft_path"):
        load_draft(context, server, path, folder)
    if (plugin := invocation.value("--plugin_config")) and "prompt_lookup" in plugin.text:
        server.draft = Draft("ngram", None, plugin.line)
    name = name or (None if invocation.open_ended else source)
    if name and name.known:
        server.models = {name.text: Listed(name.line, server.model)}


def _serve_folder(context: CommandContext, invocation: Invocation, server: Server) -> str | None:
    path = invocation.role("model_path")
    use = context.use(path, Purpose.MODEL) if path else None
    model = server.model = use.entry.model if use and use.entry else None
    server.source = model.source if model else None
    if draft := invocation.role("draft_source"):
        flattened = draft.with_text(draft.text.replace("/", "-"))
        load_draft(context, server, flattened, use.seen if use else None)
    elif not any(flag in invocation.given for flag in TASK_FLAGS):
        server.draft = model.draft if model and model.draft_recorded else None
        server.draft_known = server.draft_known and model is not None
    return use.seen if use else None


def _serve_listed(context: CommandContext, server: Server, config: Argument) -> None:
    use = context.use(config, Purpose.MODEL)
    listed = _listed_in(use.entry) if use and use.entry else None
    if listed is None:
        return
    server.models = listed
    models = [entry.model for entry in list(listed.values())[-50:]]
    drafts = [model.draft for model in models if model and model.draft and model.draft_recorded]
    server.draft = drafts[-1] if drafts else None
    server.draft_known = None not in models
    if len(models) == 1 and (model := models[0]):
        server.model, server.source = model, model.source


def _listed_in(entry: Entry) -> dict[str, Listed] | None:
    """The server watches its file, so the live list is returned and later additions count."""
    if entry.text is None:
        return entry.listed
    document = read_json("\n".join(line.text for line in entry.text)).value
    try:
        names = [item["config"]["name"] for item in document.get("model_config_list", [])]
        names += [item["name"] for item in document.get("mediapipe_config_list", [])]
        if not names or any(UNKNOWN in name for name in names):
            return None
        return {name: Listed(entry.line, None) for name in names}
    except (AttributeError, KeyError, TypeError):
        return None
