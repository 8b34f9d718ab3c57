"""A document is one version of an open page, with its findings in the protocol's terms."""

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from runthrough.check.baseline import Baseline
from runthrough.check.checking import Checked, check_page
from runthrough.check.fixing import fix, fix_one
from runthrough.check.rules import RULES
from runthrough.configuration import Configuration
from runthrough.findings import Finding, Severity
from runthrough.pages import PageError, parse_page
from runthrough.pages.editing import difference
from runthrough.pages.files import split_lines
from runthrough.pages.formats import require_format
from runthrough.pages.spans import Span
from runthrough.reports.cells import in_cells

SOURCE = "runthrough"
FIX_ALL = f"{types.CodeActionKind.SourceFixAll.value}.{SOURCE}"

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
}


class Document:
    def __init__(
        self, uri: str, path: Path, text: str, settings: Configuration, codec: PositionCodec
    ) -> None:
        if len(text) > (limit := require_format(path).max_bytes):
            raise PageError(f"{path}: larger than the limit of {limit // 1_000_000} MB")
        self.uri, self.path, self.text, self.settings, self.codec = uri, path, text, settings, codec
        self.lines = split_lines(text)
        self.checked = self._check(text)
        self.page, findings = self.checked.page, self.checked.findings
        if settings.baseline:
            findings = Baseline.read(settings.baseline).new_findings(self.checked)
        self.shown = [(finding, self._diagnostic(finding)) for finding in findings]

    @property
    def diagnostics(self) -> list[types.Diagnostic]:
        return [diagnostic for _, diagnostic in self.shown]

    def hover(self, at: types.Position) -> types.Hover | None:
        here = [(f, d) for f, d in self.shown if d.range.start <= at <= d.range.end]
        if not here:
            return None
        rules = dict.fromkeys(finding.rule for finding, _ in here)
        text = "\n\n---\n\n".join(f"**{name}**\n\n{RULES[name].explanation}" for name in rules)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), here[0][1].range)

    def quick_fixes(self, within: types.Range) -> Iterator[types.CodeAction]:
        """Yields the fixes that `--fix` would make for the findings on these lines."""
        for finding, diagnostic in self.shown:
            start, end = diagnostic.range.start.line, diagnostic.range.end.line
            is_here = start <= within.end.line and within.start.line <= end
            if not (is_here and finding.edits):
                continue
            if fixed := fix_one(self.checked, finding, self._check):
                yield types.CodeAction(
                    f"{finding.rule}: {finding.fix or 'fix this'}",
                    types.CodeActionKind.QuickFix,
                    [diagnostic],
                    is_preferred=True,
                    edit=self._edit_to(fixed.page.text),
                )

    def fix_all(self) -> Iterator[types.CodeAction]:
        if any(finding.edits for finding in self.checked.findings):
            text, _ = fix(self.text, self._check)
            if text != self.text:
                yield types.CodeAction("Apply every safe fix", FIX_ALL, edit=self._edit_to(text))

    def _check(self, text: str) -> Checked:
        rules = self.settings.rules_for(self.path)
        return check_page(parse_page(text, self.path), self.settings.catalog, rules)

    def _diagnostic(self, finding: Finding) -> types.Diagnostic:
        """A fault in an included file is shown at the line that includes it."""
        span, by_cell = finding.span, in_cells(finding, self.page)
        related = [(each, "the other place") for each in finding.related]
        if span.path:
            related.insert(0, (span, "the fault, in the included file"))
            span = self.page.span_of_line(span.included_at)
        return types.Diagnostic(
            self._location(span).range,
            f"{by_cell.message}\nFix: {by_cell.fix}" if by_cell.fix else by_cell.message,
            _SEVERITIES[finding.severity],
            finding.rule,
            source=SOURCE,
            related_information=[
                types.DiagnosticRelatedInformation(self._location(each), note)
                for each, note in related
            ],
        )

    def _location(self, span: Span) -> types.Location:
        lines = self.page.included.get(span.path, self.lines)
        span = self.page.cells.in_file(span) if self.page.cells else span

        def position(line: int, column: int) -> types.Position:
            before = "".join(lines[line - 1 : line])[: column - 1]
            if line == 1 and lines is self.lines and self.text.startswith("\ufeff"):
                before = "\ufeff" + before
            return types.Position(line - 1, self.codec.client_num_units(before))

        uri = Path(span.path).resolve().as_uri() if span.path else self.uri
        return types.Location(uri, types.Range(position(*span[:2]), position(*span[2:4])))

    def _edit_to(self, new: str) -> types.WorkspaceEdit:
        start, end, text = difference(self.text, new)
        replaced = types.Range(self._position(start), self._position(end))
        return types.WorkspaceEdit({self.uri: [types.TextEdit(replaced, text)]})

    def _position(self, offset: int) -> types.Position:
        lines = self.text[:offset].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        return types.Position(len(lines) - 1, self.codec.client_num_units(lines[-1]))
