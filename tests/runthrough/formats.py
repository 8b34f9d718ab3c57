"""Writes pages in each format, for tests."""

import json
from textwrap import indent

from runthrough.check.checking import check_page
from runthrough.pages import parse_page


def code(source, printed=None):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": (printed or "").splitlines(True)}
    ]
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None}
    return {**cell, "outputs": outputs if printed else [], "source": source.splitlines(True)}


def text(source):
    return {"cell_type": "markdown", "metadata": {}, "source": source.splitlines(True)}


def notebook(*cells, indent=1, **metadata):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=indent) + "\n"


def _rst(script, printed):
    shown = f"It prints::\n\n{indent(printed, '   ')}\n\n" if printed else ""
    return f".. code-block:: bash\n\n{indent(script, '   ')}\n\n{shown}"


def _mdx(script, printed):
    blocks = f"```bash\n{script}\n```\n" + (f"```text\n{printed}\n```\n" if printed else "")
    return f'<Steps>\n  <Step title="Go">\n{indent(blocks, "    ")}  </Step>\n</Steps>\n'


# Each takes pairs of a bash script and what it is shown to print.
WRITERS = {
    "page.rst": lambda *steps: "".join(_rst(*step) for step in steps),
    "page.mdx": lambda *steps: "".join(_mdx(*step) for step in steps),
    "page.ipynb": lambda *steps: notebook(
        *(code(f"%%bash\n{script}", printed and printed + "\n") for script, printed in steps)
    ),
}


def rules_broken(source, name):
    return [finding.rule for finding in check_page(parse_page(source, name)).findings]
