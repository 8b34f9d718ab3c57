"""The server answers an editor's messages."""

import asyncio
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from runthrough.configuration import Configurations
from runthrough.editor.document import FIX_ALL, SOURCE, Document
from runthrough.errors import UsageError
from runthrough.pages.formats import format_of

PAUSE_SECONDS = 0.005  # The changes that queued up during the last check arrive meanwhile.

_SUFFIXES = {"markdown": ".md", "mdx": ".mdx", "rst": ".rst", "restructuredtext": ".rst"}
_ACTIONS = [types.CodeActionKind.QuickFix.value, FIX_ALL]


class Server(LanguageServer):
    def __init__(self) -> None:
        # It asks for whole texts, since pygls takes a form feed for a line's end in a change.
        super().__init__(SOURCE, version("runthrough"), types.TextDocumentSyncKind.Full)
        self.configurations = Configurations()
        self.documents: dict[str, Document] = {}

    def check(self, uri: str) -> Document | None:
        """Publishes the findings, unless this text has been checked already."""
        opened = self.workspace.get_text_document(uri)
        if opened.version is None:  # The document is not open.
            return None
        known = self.documents.get(uri)
        if known and known.text == opened.source:
            return known
        self.documents.pop(uri, None)
        path = Path(to_fs_path(uri) or "untitled")
        if not format_of(path):
            path = path.parent / (path.name + _SUFFIXES.get(opened.language_id or "", ""))
        diagnostics: list[types.Diagnostic] = []
        try:
            settings = self.configurations.of(path)
            if format_of(path) and not settings.excludes(path):
                document = Document(uri, path, opened.source, settings, opened.position_codec)
                self.documents[uri], diagnostics = document, document.diagnostics
        except (UsageError, OSError, ValueError) as error:  # An impossible path raises these too.
            top = types.Range(types.Position(0, 0), types.Position(0, 0))
            severity = types.DiagnosticSeverity.Error
            diagnostics = [types.Diagnostic(top, str(error), severity, source=SOURCE)]
        self.publish(uri, diagnostics, opened.version)
        return self.documents.get(uri)

    def publish(self, uri: str, diagnostics: list[types.Diagnostic], version: int | None) -> None:
        params = types.PublishDiagnosticsParams(uri, diagnostics, version)
        self.text_document_publish_diagnostics(params)


def serve() -> None:
    server = Server()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        server.configurations = Configurations()
        server.documents.pop(params.text_document.uri, None)
        server.check(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    async def changed(params: types.DidChangeTextDocumentParams) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        uri = params.text_document.uri
        if server.workspace.get_text_document(uri).version == params.text_document.version:
            server.documents.pop(uri, None)
            server.check(uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        """Other pages may include this file, and the settings may have changed."""
        server.configurations, server.documents = Configurations(), {}
        for document in list(server.workspace.text_documents.values()):
            server.check(document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.documents.pop(params.text_document.uri, None)
        server.publish(params.text_document.uri, [], None)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        document = server.check(params.text_document.uri)
        return document.hover(params.position) if document else None

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(_ACTIONS))
    def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        document, only = server.check(params.text_document.uri), params.context.only
        if document is None:
            return []
        asked = [f"{getattr(kind, 'value', kind)}." for kind in only or ["quickfix"]]
        offered = [document.quick_fixes(params.range), document.fix_all()]
        return [
            action
            for kind, found in zip(_ACTIONS, offered, strict=True)
            if f"{kind}.".startswith(tuple(asked))
            for action in found
        ]

    server.start_io()
