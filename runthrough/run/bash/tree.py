"""The terminal imports this name from here until it has moved to `CannotProbe`."""

from runthrough.run.probing import CannotProbe

NotUnderstood = CannotProbe
