"""Times the language server, from a change to its findings, on the longest of some pages.

python benchmarks/server_latency.py README.md demos docs examples
"""

import asyncio
import statistics
import sys
import time

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from runthrough.pages import read_page
from runthrough.pages.search import search

CHANGES = 50


async def main() -> None:
    pages = list(map(read_page, search(sys.argv[1:]).pages))
    client, answers = LanguageClient("benchmark", "1"), asyncio.Queue()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def receive(params: types.PublishDiagnosticsParams) -> None:
        answers.put_nowait(params.version)

    await client.start_io(sys.executable, "-m", "runthrough", "server")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    page = max(pages, key=lambda page: len(page.lines))
    uri = page.path.resolve().as_uri()
    item = types.TextDocumentItem(uri, "markdown", 0, page.text)
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    await answers.get()
    taken = []
    for version in range(1, CHANGES + 1):
        typed = f"{page.text}\n```bash\necho {'a' * version}\n```\n"
        changed = types.VersionedTextDocumentIdentifier(version, uri)
        whole = types.TextDocumentContentChangeWholeDocument(typed)
        start = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(changed, [whole]))
        assert await answers.get() == version
        taken.append(1000 * (time.perf_counter() - start))
    median, slowest = statistics.median(taken), max(taken)
    print(f"{page.path}, {len(page.lines)} lines: median {median:.0f} ms, slowest {slowest:.0f} ms")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


if __name__ == "__main__":
    asyncio.run(main())
