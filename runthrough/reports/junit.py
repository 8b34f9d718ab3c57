"""Findings as JUnit XML: a test case for each page, failed by its errors."""

import re
from collections.abc import Sequence

from runthrough.check.checking import Checked
from runthrough.findings import Severity
from runthrough.reports.terminal import not_asked_lines, render_finding

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_text(text: str) -> str:
    """Replaces the characters that XML cannot hold, even escaped."""
    return _NOT_XML.sub("\ufffd", text)


def junit_report(results: Sequence[Checked]) -> str:
    from xml.etree import ElementTree  # not worth its import time to the other formats

    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="runthrough check", errors="0")
    for checked in results:
        path = xml_text(checked.page.path.as_posix())
        case = ElementTree.SubElement(suite, "testcase", classname="check", name=path, file=path)
        for severity, tag in ((Severity.ERROR, "failure"), (Severity.WARNING, "system-out")):
            if found := [finding for finding in checked.findings if finding.severity is severity]:
                element = ElementTree.SubElement(case, tag)
                element.text = xml_text("\n\n".join(render_finding(f, checked.page) for f in found))
                if severity is Severity.ERROR:
                    element.attrib = {"type": found[0].rule, "message": xml_text(found[0].message)}
        if lines := [*not_asked_lines(checked.not_asked)]:
            name = f"{path}: not asked"
            case = ElementTree.SubElement(
                suite, "testcase", classname="check", name=name, file=path
            )
            ElementTree.SubElement(case, "skipped", message=xml_text("\n".join(lines)))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(len(suite.findall("*/failure")))}
    if skipped := suite.findall("*/skipped"):
        suite.attrib["skipped"] = str(len(skipped))
    ElementTree.indent(suites)
    document: bytes = ElementTree.tostring(suites, encoding="us-ascii", xml_declaration=True)
    return document.decode()
