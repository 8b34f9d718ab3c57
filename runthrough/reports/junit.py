"""This is the JUnit XML writer of both `check` and `run`."""

import io
import re
from collections.abc import Iterable
from xml.etree import ElementTree

from junitparser import Attr, Failure, JUnitXml, Skipped, TestCase, TestSuite

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Case(TestCase):
    """A test case that names its page, and accepts any text."""

    file = Attr()

    def __init__(self, path: str, group: str, name: str, seconds: float | None = None) -> None:
        super().__init__(_xml_text(name), _xml_text(group), seconds and round(seconds, 3))
        self.file = _xml_text(path)

    def fail(self, rule: str, message: str, details: str) -> None:
        failure = Failure(_xml_text(message), _xml_text(rule))
        failure.text = _xml_text(details)
        self.result = [failure]

    def skip(self, reason: str) -> None:
        self.result = [Skipped(_xml_text(reason))]

    def note(self, text: str) -> None:
        if text:
            self.system_out = _xml_text(text)


def junit_xml(suite_name: str, cases: Iterable[Case]) -> str:
    suite = TestSuite(suite_name)
    suite.add_testcases(list(cases))
    document = JUnitXml()
    document.add_testsuite(suite)
    document.write(written := io.BytesIO())
    # ASCII survives a shell that redirects it in another encoding, as Windows PowerShell does.
    root = ElementTree.fromstring(written.getvalue())
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return content.decode()


def _xml_text(text: str) -> str:
    """Replaces the characters that XML cannot hold, even escaped."""
    return _NOT_XML.sub("\ufffd", text)
