"""A command uses a path that a commit has deleted from the repository.

The finding names the commit, whose diff usually shows where the file went. This rule needs the
repository's history, so it finds nothing in a shallow clone. It leaves out dated pages, such as
blog posts and release notes, and pages that clone another project.

Example:
      ```bash
    - bash scripts/convert.sh --bits 8
    + bash tools/convert.sh --bits 8
      ```
"""

import posixpath
import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.paths.absences import (
    SOURCE_FILE,
    as_written,
    is_entered,
    repository_misses,
    written_names,
)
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
        places = miss.places
        # A folder that is only named, such as `data`, may be one that the command makes.
        is_file = posixpath.splitext(places[0])[1] or SOURCE_FILE.search(places[0])
        if not (is_file or is_entered(world, miss)):
            continue
        if len(names) < 2:
            # A bare name may be anything that was once called so, except beside the page.
            places = places[:1] if names and SOURCE_FILE.search(names[0]) else []
        commit = next(filter(None, map(repository.deleted_by, places)), None)
        if not commit or _DATED_PAGE.search(repository.relative(analysis.page.path)):
            continue
        if not is_excused(analysis, repository, miss):
            written = as_written(miss)
            message = f"commit {commit} deleted or moved {code(written)}"
            yield Fault(
                miss.argument, message, fix=f"see `git show --stat {commit}`", cause=written
            )
