"""OpenVINO Model Server: one command that pulls, configures or serves, by its flags."""

import posixpath
from collections.abc import Generator
from dataclasses import replace

from runthrough.programs.arguments import Argument
from runthrough.programs.effects import (
    Access,
    Effect,
    Effects,
    ListModel,
    Machine,
    Purpose,
    Serve,
    WriteModel,
)
from runthrough.programs.exporting import aliases_of, write_model
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Listed
from runthrough.programs.serving import draft_in_folder, missing_head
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


def run(invocation: Invocation, machine: Machine) -> Effects:
    given, folder = invocation.given, invocation.role("model_path")
    if invocation.elided:
        return
    if "--list_models" in given:
        if repository := _repository(invocation, machine):
            yield Access(repository, Purpose.LIST)
    elif "--add_to_config" in given or "--remove_from_config" in given:
        yield from _edit_list(invocation, machine)
    elif "--configure" in given and folder:
        yield Access(folder, Purpose.MODEL)
        draft = yield from _draft_of(invocation, folder, machine)
        if model := machine.model_at(folder.text):
            device, task = invocation.role("device"), invocation.role("task")
            model = replace(
                model, device=device and device.text, task=task.text if task else model.task
            )
            yield WriteModel(
                folder, replace(model, draft=draft, draft_recorded=True), ("graph.pbtxt",)
            )
    elif "--pull" in given:
        yield from _pull(invocation, machine)
    else:
        yield from _serve(invocation, machine)


def _repository(invocation: Invocation, machine: Machine) -> Argument | None:
    variable = machine.variable("OVMS_MODEL_REPOSITORY_PATH")
    return invocation.role("repository") or (
        invocation.word.with_text(variable) if variable else None
    )


def _pull(invocation: Invocation, machine: Machine) -> Generator[Effect, None, Argument | None]:
    """Returns the model's folder."""
    source = invocation.role("source") or invocation.role("name")
    repository = _repository(invocation, machine)
    if source is None or repository is None:
        return None
    folder = repository.with_text(f"{repository.text}/{source.text}")
    yield Access(repository, Purpose.WRITE)
    yield from write_model(invocation, folder, source, machine.model_at(folder.text))
    return folder


def _edit_list(invocation: Invocation, machine: Machine) -> Effects:
    """Older releases take the file, or its folder, as the value of the flag itself."""
    own = [*invocation.values("--add_to_config"), *invocation.values("--remove_from_config")]
    file = invocation.role("config") or next(iter(own), None) or _repository(invocation, machine)
    name, repository = invocation.role("name"), invocation.role("repository")
    if file is None or name is None:
        return
    file = file if file.text.endswith(".json") else file.with_text(f"{file.text}/config.json")
    yield Access(file, Purpose.WRITE)
    beside, folder = posixpath.dirname(file.text.replace("\\", "/")) or ".", None
    if "--add_to_config" in invocation.given:
        path = invocation.role("model_path")
        folder = (
            path.under(beside) if path else name.under(repository.text if repository else beside)
        )
        if path:
            yield Access(folder, Purpose.MODEL)
    yield ListModel(file, name, folder)


def _serve(invocation: Invocation, machine: Machine) -> Effects:
    port, source = invocation.role("port"), invocation.role("source")
    if not (invocation.given or invocation.open_ended):
        return
    if config := invocation.role("config"):
        yield from conflicts(invocation, "--config_path", (*_NOT_WITH_A_LIST, *_TASK_FLAGS))
        yield Access(config, Purpose.MODEL)
        yield Serve(port, model_list=config)
        return
    folder = (yield from _pull(invocation, machine)) if source else invocation.role("model_path")
    if folder and not source:
        yield Access(folder, Purpose.MODEL)
    model = machine.model_at(folder.text) if folder else None
    is_known, draft = not invocation.open_ended, None
    if source and (named := invocation.role("draft_source")):
        draft = (model and model.draft) or Draft(
            None, named.text if named.known else None, named.span
        )
    elif any(flag in invocation.given for flag in _TASK_FLAGS):
        draft = yield from _draft_of(invocation, folder, machine)
    elif not source:
        is_known, draft = (is_known, model.recorded_draft) if model else (False, None)
    if (plugin := invocation.value("--plugin_config")) and "prompt_lookup" in plugin.text:
        draft = Draft("ngram", None, plugin.span)
    yield from missing_head(draft, model)
    name = invocation.role("name") or (None if invocation.open_ended else source)
    aliases = aliases_of(invocation) or (model.aliases if model else ())
    names = {each: Listed(name.span, model) for each in (name.text, *aliases)} if name else {}
    yield Serve(
        port,
        names,
        bool(name and name.known and not aliases),
        source=source.text if source else model.source if model else None,
        model=model,
        draft=draft,
        draft_known=is_known or draft is not None,
    )


def _draft_of(
    invocation: Invocation, folder: Argument | None, machine: Machine
) -> Generator[Effect, None, Draft | None]:
    source = invocation.role("draft_source")
    path = invocation.role("draft_path") or (
        source and source.with_text(source.text.replace("/", "-"))
    )
    return (yield from draft_in_folder(path, folder, machine)) if path else None
