"""Plants faults in a page, one at a time, to learn which of them the tests would let through.

Mutants are made from the page's text and its programs' descriptions.
Nothing here asks the rules what they can find.
"""

from random import Random

from runthrough.mutate import claims, omissions, structure, syntax, values
from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.tabs import in_every_tab
from runthrough.pages.model import Page
from runthrough.programs.catalog import Catalog

_PLANTERS = (syntax.plant, values.plant, claims.plant, structure.plant, omissions.plant)


def mutants_of(page: Page, seed: int = 0, catalog: Catalog | None = None) -> list[Mutant]:
    """Returns every mutant of the page, in order of line. The seed chooses among wrong values."""
    source = Source(page, Random(seed), catalog)
    found = {mutant.key: mutant for plant in reversed(_PLANTERS) for mutant in plant(source)}
    changing = (mutant for mutant in found.values() if mutant.changes_text_of(page))
    return sorted(in_every_tab(page, changing), key=lambda mutant: (mutant.line, mutant.kind))
