"""Puts each command of a page to the program that it starts."""

import os
import re
from pathlib import Path, PurePath

from runthrough.asking.programs.help_text import HelpText
from runthrough.asking.programs.installed import CannotJudge, InstalledProgram, find
from runthrough.asking.programs.parser_process import ParserProcess
from runthrough.asking.programs.parsers import ask_parser
from runthrough.asking.programs.versions import require_same_version
from runthrough.asking.programs.words import variables_of
from runthrough.check.analysis import PageAnalysis
from runthrough.check.launches import Launch, Verdict
from runthrough.findings import Unanswered
from runthrough.pages.model import Shell
from runthrough.programs.catalog import Catalog
from runthrough.run.options import on_host_by_default
from runthrough.run.sandbox.start import require_sandbox
from runthrough.syntax.syntax import ProblemKind

MAX_OPEN = 6  # Each open program may hold a gigabyte of imports.


class ProgramAsker:
    """Keeps the programs imported from one page to the next, until it is closed."""

    def __init__(self, on_host: bool) -> None:
        self._on_host = on_host or on_host_by_default()
        if not self._on_host:
            require_sandbox()
        self._judges: dict[InstalledProgram, ParserProcess | HelpText] = {}  # The latest is last.

    def ask(self, analysis: PageAnalysis) -> None:
        """Fills in the analysis's `verdicts`, and adds to its `not_asked`."""
        for launch, repository in _questions(analysis):
            try:
                analysis.verdicts.append(self._verdict_on(launch, repository, analysis))
            except (CannotJudge, OSError) as reason:
                path, program = analysis.page.path.as_posix(), launch.words[0]
                analysis.not_asked.append(
                    Unanswered(path, program.line, program.written, str(reason))
                )

    def close(self) -> None:
        for judge in self._judges.values():
            judge.close()

    def _verdict_on(
        self, launch: Launch, repository: Path | None, analysis: PageAnalysis
    ) -> Verdict:
        _require_unchanged(launch, analysis)
        program = find(launch, repository)
        require_same_version(program, launch, analysis.routes)
        judge = self._judge_of(program)
        if isinstance(judge, ParserProcess):
            variables = variables_of(launch) | _parser_variables(program, analysis.catalog)
            return ask_parser(judge, launch, variables, program.label)
        if launch.shell is not Shell.BASH and os.name != "nt":
            raise CannotJudge("on Windows it may be another program")
        return judge.judge(launch)

    def _judge_of(self, program: InstalledProgram) -> ParserProcess | HelpText:
        make = ParserProcess if program.kind else HelpText
        judge = self._judges.pop(program, None) or make(program, self._on_host)
        self._judges[program] = judge
        same_kind = [each for each in self._judges.values() if isinstance(each, make)]
        for earlier in same_kind[:-MAX_OPEN]:
            earlier.close()
        return judge


def _questions(analysis: PageAnalysis) -> list[tuple[Launch, Path | None]]:
    """Returns each command once, with the page's repository, unless it is not meant to work."""
    # Such a block has a finding of its own, and its commands are not what the author meant.
    broken = {
        block
        for block, script in analysis.scripts
        if any(each.kind is not ProblemKind.MISSING_CONTINUATION for each in script.problems)
    }
    questions = {}
    for world in analysis.worlds:
        repository = world.checkout.repository.root if world.checkout else None
        for launch in world.launches:
            texts = tuple(word.text for word in launch.words)
            may_fail = launch.command.negated or launch.command.terminator == "||"
            is_excused = may_fail or launch.block in broken or launch.block.directive("fails")
            if not is_excused and {"-h", "--help", "--version"}.isdisjoint(texts[-1:]):
                questions[launch.command, texts] = launch, repository
    return list(questions.values())


def _require_unchanged(launch: Launch, analysis: PageAnalysis) -> None:
    """An alias, a function or an edit makes it another program than the one that is here."""
    name = re.escape(PurePath(launch.words[0].text).name)
    changes = re.compile(
        rf"\b(?:alias|function) {name}(?![\w.-])|^\s*{name} *\(\)"
        rf"|\b(?:sed -i|perl -pi|patch).*[ /]{name}\s*$",
        re.MULTILINE,
    )
    if any(changes.search(block.text) for block, _ in analysis.scripts):
        raise CannotJudge("the page redefines or edits it")


def _parser_variables(program: InstalledProgram, catalog: Catalog) -> dict[str, str]:
    """All of a package's commands get them, whichever subcommand is described."""
    names = (program.name, program.package)
    described = (each for words, each in catalog.commands.items() if words[0] in names)
    return {name: text for each in described for name, text in each.parser_variables.items()}
