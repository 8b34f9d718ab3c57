"""A command uses a path that a commit has deleted from the repository.

The finding names the commit, whose diff usually shows where the file went. This rule needs the
repository's history, so it finds nothing in a shallow clone. It leaves out dated pages, such as
blog posts and release notes, and pages that clone another project.

Example:
      ```bash
    - python tools/convert.py --bits 8
    + python tools/export.py --bits 8
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.paths.absences import SOURCE_FILE, repository_misses, written_names
from runthrough.check.rules.paths.unknown_path import is_excused
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.messages import code

_DATED_PAGE = re.compile(
    r"(?i)blog|posts/|change.?log|release|history|archive|versioned|\d{4}-\d\d"
)


@system_rule(WARNING)
def deleted_path(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    if world.checkout is None or len(world.clones) > len(world.checkout.clones):
        return
    for miss, repository in repository_misses(analysis, world):
        names = written_names(miss)
        # A bare word may be anything, whatever was once called so.
        if len(names) < 2 and not (names and SOURCE_FILE.search(names[0])):
            continue
        commit = next(filter(None, map(repository.deleted_by, miss.places)), None)
        if not commit or _DATED_PAGE.search(repository.relative(analysis.page.path)):
            continue
        if not is_excused(analysis, repository, miss):
            written = "/".join(names)
            message = f"commit {commit} deleted or moved {code(written)}"
            yield Fault(
                miss.argument, message, fix=f"see `git show --stat {commit}`", cause=written
            )
