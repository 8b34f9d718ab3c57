"""The former names of `program.py` and `catalog.py`."""

from runthrough.programs.catalog import Catalog, load_catalog, read_descriptions
from runthrough.programs.program import Counters, Program, ServerTraits, Takes

Description = Program
__all__ = [
    "Catalog",
    "Counters",
    "Description",
    "ServerTraits",
    "Takes",
    "load_catalog",
    "read_descriptions",
]
