"""Programs that serve a model."""

import re
from collections.abc import Generator

from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.effects import Access, Effect, Effects, Machine, Purpose, Refuse, Serve
from runthrough.programs.exporting import aliases_of
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Listed, Model, is_local, method_named_by
from runthrough.programs.speculation import config_refusals, read_speculation


def serve(invocation: Invocation, machine: Machine) -> Effects:
    source, folder = invocation.role("source"), invocation.role("model_path")
    settings, description = invocation.role("settings"), invocation.program
    any_model = description.server.any_model
    if source and not folder and names_folder(source, machine):
        folder = source
    if folder:
        yield Access(folder, Purpose.MODEL)
    model = machine.model_at(folder.text) if folder else None
    is_whole = not (invocation.open_ended or settings)
    draft, config = yield from _load_draft(invocation, machine, folder, model)
    named = invocation.values(invocation.flag_for("name"))
    names = named or [
        name for name in [invocation.role_or_default("name") or source or folder] if name
    ]
    listed = {name.text: Listed(name.span, model) for name in names}
    aliases = aliases_of(invocation)
    served = source.text.lower() if source else ""
    has_own_draft = any(word in served for word in description.speculation.own_drafts)
    if folder and not model and description.speculation.drafts_in_folders:
        has_own_draft |= not folder.text.startswith("/")  # the reader has trained or converted it
    yield Serve(
        invocation.role("port") if settings else invocation.role_or_default("port"),
        listed | dict.fromkeys(aliases, Listed(invocation.span, model)),
        bool(names)
        and (is_whole or bool(named))
        and not (aliases or any_model)
        and UNKNOWN not in "".join(listed),
        source=model.source if model else source.text if source else None,
        model=model,
        draft=draft,
        draft_known=bool(draft) or (is_whole and not has_own_draft),
        speculation=config,
    )


def names_folder(source: Argument, machine: Machine) -> bool:
    """`a/b` is a hub id, unless there is a folder `a`."""
    return is_local(source.text) or machine.has(re.split(r"[/\\]", source.text)[0])


def _load_draft(
    invocation: Invocation, machine: Machine, folder: Argument | None, model: Model | None
) -> Generator[Effect, None, tuple[Draft | None, dict[str, object] | None]]:
    """The draft that the server loads, and its speculative config."""
    path, given = invocation.role("draft_path"), read_speculation(invocation)
    source = given.source if given else None
    if source and "draft_path" in invocation.program.roles:
        path = source
    draft = None
    if path:
        draft = yield from draft_in_folder(path, folder, machine)
    elif source:
        name = source.text
        if names_folder(source, machine):
            yield Access(source, Purpose.DRAFT)
            name = found.source if (found := machine.model_at(name)) else name
        draft = Draft(method_named_by(name), name, source.span)
    if given:
        yield from config_refusals(invocation, given)
        method = given.method and invocation.program.speculation.plain(given.method)
        loaded = draft or Draft(None, None, given.span)
        draft = Draft(
            method or loaded.method, loaded.source, given.span, given.tokens, bool(method)
        )
        if method == "none":
            draft = None
    yield from missing_head(draft, model)
    return draft or (model.recorded_draft if model else None), given.config if given else None


def draft_in_folder(
    path: Argument, folder: Argument | None, machine: Machine
) -> Generator[Effect, None, Draft]:
    """A relative path starts at the model's folder, where `.` is the model's own MTP head."""
    whole = path.under(folder.text if folder else f"/{UNKNOWN}")
    yield Access(whole, Purpose.DRAFT)
    model, drafter = folder and machine.model_at(folder.text), machine.model_at(whole.text)
    is_same = model and drafter and (model.source, model.span) == (drafter.source, drafter.span)
    if path.text in (".", "./", ".\\") or is_same:
        return Draft("mtp", model.draft.source if model and model.draft else None, path.span)
    if drafter:
        return Draft(method_named_by(drafter.source) or "fast_draft", drafter.source, path.span)
    return Draft(method_named_by(path.text), None, path.span)


def missing_head(draft: Draft | None, model: Model | None) -> Effects:
    if not (draft and draft.method in ("mtp", "ngram+mtp") and model):
        return
    if model.draft.method not in ("mtp", None) if model.draft else model.lists_all_files:
        message = "this loads the model's MTP head, but the model was exported without one"
        yield Refuse(
            "wrong-draft", draft, message, "export the head, or name the draft's folder", model
        )
