"""Finds the hub's models among a command's arguments, by the roles in its description."""

import re
from urllib.parse import unquote

from msgspec.structs import replace

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Deployment, NamedModel, Server
from runthrough.check.files import is_under
from runthrough.programs.arguments import Argument, literal
from runthrough.programs.models import Draft
from runthrough.programs.speculation import read_speculation

_ID = r"\w[\w.-]{0,95}"
_HUB_ID = rf"(?a)(?:{_ID}/)?{_ID}"
_HUB_URL = (
    r"(?a)https://huggingface\.co/"
    r"(?!(?:api|blog|buckets|collections|datasets|docs|oauth|organizations|papers|settings|spaces)/)"
    rf"({_ID}/{_ID}?)(?:\.git)?(?:/|/resolve/(refs/\w+/\w+|[^/]+)/([^?#]+)(?:\?.*)?)?"
)


def name_models(context: CommandContext, call: Call) -> None:
    """Records the models that a command names. This comes before the command changes any file."""
    if not context.world.names_models or call.only_prints_help or context.block.directive("fails"):
        return
    _name_addresses(context, call)
    repo_type, tokenizer = call.role("repo_type"), call.role("tokenizer")
    if repo_type and repo_type.text != "model":
        return
    _name(context, call, tokenizer, "tokenizer")
    if tokenizer and call.program.does == "request":
        return  # The model is then only a name to send.
    target = _name(context, call, call.role("source"), "source", call.role("revision"))
    given = read_speculation(call)
    if given and given.source:
        keyed = (given.config or {}).get("revision")
        revision = given.source.with_text(str(keyed)) if keyed else call.role("draft_revision")
        draft = _name(context, call, given.source, "draft_source", revision)
        if target and draft and not call.program.serves:
            deployment = Deployment(call, target, Draft(None, draft.name, draft.span), draft)
            context.world.deployments.append(deployment)


def deploy(context: CommandContext, call: Call, server: Server) -> None:
    """Records which of the models named so far a server loads."""
    world, draft = context.world, server.draft
    if not world.names_models:
        return
    source, has_role = draft and draft.source, "draft_source" in call.program.roles
    if draft and source and draft.is_stated and not has_role:  # It stands in a settings file.
        _name(context, call, literal(source, draft.span), "draft_source")
    target = world.origins.get(server.model.span if server.model else server.source or "")
    if target and not context.block.directive("fails"):
        allows = any(_is_set(context, name) for name in call.program.hub.long_context_variables)
        allows |= not (context.state.variables_known or context.container)  # A script may set it.
        drafter = world.origins.get(source or "")
        world.deployments.append(Deployment(call, target, draft, drafter, server, allows))


def _name(
    context: CommandContext,
    call: Call,
    argument: Argument | None,
    role: str,
    revision: Argument | None = None,
) -> NamedModel | None:
    """Returns the hub's model that the argument names, or that its folder was made from."""
    if argument is None:
        return None
    world, traits, text = context.world, call.program.hub, argument.text
    name, _, tag = text.partition(":") if traits.picks_gguf else (text, "", "")
    is_id_only = call.flag_for(role) in traits.id_flags
    path = text
    if (repository := call.role("repository")) and call.program.serves:
        path = f"{repository.text}/{text}"  # It pulls a model only if the folder is not there.
    is_here = not is_id_only and context.has(path)
    model = context.model_at(path) if is_here else None
    origin = world.origins.get(model.span) if model else None
    if not is_here and (is_id_only or not traits.id_flags) and re.fullmatch(_HUB_ID, name):
        origin = NamedModel(argument.span, name, call, revision, tag=tag)
        origin.may_be_folder = not is_id_only
        origin.is_elsewhere = _uses_other_hub(context, call)
        if role == "source":
            _add_files(context, call, origin)
        world.named_models.append(origin)
    elif not is_here and call.program.serves:
        _name_downloaded_file(context, call, argument)
    world.origins[model.source if model else text] = origin
    world.origins[text] = world.origins[argument.span] = origin
    return origin


def _add_files(context: CommandContext, call: Call, model: NamedModel) -> None:
    program, output = call.program, call.role("output")
    for flag in program.roles.get("hub_files", ()):
        names = program.positionals or ()
        model.files += call.positionals[names.index(flag) :] if flag in names else call.values(flag)
    model.patterns = [v for option in call.role_options("hub_patterns") for v in option.values]
    if output and program.hub.copies_files:
        model.folder = context.host_path(output.text)


def _name_downloaded_file(context: CommandContext, call: Call, argument: Argument) -> None:
    """A file in a folder that only one download has filled must be one of that model's."""
    world = context.world
    if (path := context.host_path(argument.text)) is None:
        return
    downloads = [each for each in world.named_models if each.folder and is_under(path, each.folder)]
    if len({(each.name, each.folder) for each in downloads}) == 1:
        model = downloads[-1]
        if not any(words[0].line > model.line for words in world.unknown_commands):
            file = argument.with_text(path.removeprefix(f"{model.folder}/"))
            world.named_models.append(replace(model, files=[file], patterns=[]))


def _name_addresses(context: CommandContext, call: Call) -> None:
    """Any described program may be given a model's address, as `git clone` and `wget` are."""
    for url in (*call.positionals, *(value for option in call.options for value in option.values)):
        if "huggingface.co/" in url.text and (found := re.fullmatch(_HUB_URL, url.text)):
            revision = url.with_text(unquote(found[2])) if found[2] else call.role("revision")
            files = [url.with_text(unquote(found[3]))] if found[3] else []
            model = NamedModel(url.with_text(found[1]).span, found[1], call, revision, files)
            context.world.named_models.append(model)
            context.world.origins[found[1]] = context.world.origins[url.span] = model


def _uses_other_hub(context: CommandContext, call: Call) -> bool:
    names = ("HF_ENDPOINT", *call.program.hub.other_hub_variables)
    return any(_is_set(context, name) for name in names)


def _is_set(context: CommandContext, name: str) -> bool:
    """Says whether the page's commands give the variable a value that may be true."""
    return (context.variable(name) or "").lower() not in ("", "0", "false")
