"""The language server as a process, with the client of pygls, and with Neovim."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from tests.runthrough.formats import notebook

DASHES = "-\u2013"
ROOT = Path(__file__).parents[2]
LINE = f"echo \U0001f680 && vllm serve a/b {DASHES}port 9000"
PAGE = f"# Serve\x0c\r\n```bash\r\n{LINE}\r\n```\r\n"
WRONG_PORT = "```bash\nvllm serve a/b --port 9000\ncurl localhost:8000/v1/models\n```\n"


class Editor(LanguageClient):
    def __init__(self):
        super().__init__("test", "1")
        self.published = asyncio.Queue()

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.put_nowait(params)

    async def diagnostics(self):
        return list((await self.published.get()).diagnostics)

    async def open(self, path, text):
        self.page, self.number = types.TextDocumentIdentifier(path.as_uri()), 1
        item = types.TextDocumentItem(self.page.uri, "any", self.number, text)
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def change(self, text):
        self.number += 1
        page = types.VersionedTextDocumentIdentifier(self.number, self.page.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.text_document_did_change(types.DidChangeTextDocumentParams(page, [change]))
        return await self.diagnostics()

    async def edits(self, diagnostic, only=None):
        context = types.CodeActionContext([diagnostic], only)
        params = types.CodeActionParams(self.page, diagnostic.range, context)
        actions = await self.text_document_code_action_async(params)
        return [edit for action in actions for edit in action.edit.changes[self.page.uri]]


@asynccontextmanager
async def started(encoding="utf-16"):
    editor = Editor()
    await editor.start_io(sys.executable, "-m", "runthrough", "server")
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    async with asyncio.timeout(120):
        await editor.initialize_async(
            types.InitializeParams(types.ClientCapabilities(general=general))
        )
        editor.initialized(types.InitializedParams())
        try:
            yield editor
        finally:
            await editor.shutdown_async(None)
            editor.exit(None)
            await editor.stop()


def applied(text, edit, encoding="utf-16-le", unit=2):
    lines, start, end = text.split("\n"), edit.range.start, edit.range.end
    data = lines[start.line].encode(encoding)
    before, after = data[: start.character * unit], data[end.character * unit :]
    lines[start.line] = before.decode(encoding) + edit.new_text + after.decode(encoding)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("offered", "encoding", "unit"), [("utf-16", "utf-16-le", 2), ("utf-8", "utf-8", 1)]
)
def test_a_fault_after_an_emoji_is_marked_explained_and_mended(tmp_path, offered, encoding, unit):
    async def session():
        async with started(offered) as editor:
            (found,) = await editor.open(tmp_path / "never saved.md", PAGE)
            marked = applied(PAGE, types.TextEdit(found.range, "HERE"), encoding, unit)
            assert (found.code, marked) == ("typographic-character", PAGE.replace(DASHES, "HERE"))
            at_fault, away = found.range.start, types.Position(0, 0)
            hover = await editor.text_document_hover_async(types.HoverParams(editor.page, at_fault))
            assert hover.contents.value.startswith("**typographic-character**\n\n")
            assert not await editor.text_document_hover_async(types.HoverParams(editor.page, away))
            (edit,) = await editor.edits(found)
            assert await editor.edits(found, only=["source.fixAll"]) == [edit]
            mended = applied(PAGE, edit, encoding, unit)
            assert mended == PAGE.replace("\u2013", "-") and await editor.change(mended) == []

    asyncio.run(session())


def test_related_places_settings_includes_and_other_formats(tmp_path):
    async def session():
        async with started() as editor:
            (found,) = await editor.open(tmp_path / "a.md", WRONG_PORT)
            assert found.related_information[0].location.range.start == types.Position(1, 22)

            (tmp_path / "runthrough.toml").write_text('ignore = ["wrong-port"]')
            editor.text_document_did_save(types.DidSaveTextDocumentParams(editor.page))
            assert await editor.diagnostics() == []

            (tmp_path / "run.sh").write_text(LINE, "utf-8")
            (found,) = await editor.open(tmp_path / "a.rst", "A\n\n.. literalinclude:: run.sh\n")
            assert found.range.start.line == 2
            assert found.related_information[0].location.uri == (tmp_path / "run.sh").as_uri()

            (found,) = await editor.open(tmp_path / "a.ipynb", text := notebook(f"!{LINE}"))
            assert applied(text, types.TextEdit(found.range, "X")) == text.replace("-\\u2013", "X")
            assert "not valid JSON" in (await editor.change(text[:-9]))[0].message
            editor.text_document_did_close(types.DidCloseTextDocumentParams(editor.page))
            assert await editor.diagnostics() == []
            assert await editor.open(tmp_path / "a.py", WRONG_PORT) == []

    asyncio.run(session())


@pytest.mark.skipif(not shutil.which("nvim"), reason="no Neovim: sudo apt-get install neovim")
def test_the_manuals_lines_for_neovim_show_a_finding_in_unsaved_text(tmp_path):
    manual = (ROOT / "docs/guides/editors.md").read_text("utf-8")
    (tmp_path / "init.lua").write_text(re.search(r"```lua\n(.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "type.lua").write_text(
        f"vim.api.nvim_buf_set_lines(0, 0, -1, true, {{'```bash', '{LINE}', '```'}})\n"
        "vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end)\n"
        "io.write(vim.fn.json_encode(vim.tbl_map(function(d) return {d.col, d.end_col} end, "
        "vim.diagnostic.get(0))))\n",
        "utf-8",
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["nvim", "--headless", "-n", "-u", "init.lua", "a.md", "+luafile type.lua", "+q!"]
    environment = {"PATH": path, "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=120)
    assert [LINE.encode()[start:end] for start, end in json.loads(printed)] == [DASHES.encode()]


def test_a_path_that_cannot_exist_keeps_no_other_page_from_being_checked(tmp_path):
    async def session():
        async with started() as editor:
            for path in (
                Path(tmp_path.anchor),
                tmp_path / "a\0.md",
                tmp_path / ("x" * 300) / "a.md",
            ):
                await editor.open(path, "")
            await editor.open(tmp_path / "a.md", WRONG_PORT)
            editor.text_document_did_save(types.DidSaveTextDocumentParams(editor.page))
            return [await editor.diagnostics() for _ in range(4)][-1]

    assert [each.code for each in asyncio.run(session())] == ["wrong-port"]
