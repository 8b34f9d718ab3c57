"""The rules import this name from here until they have moved to `repairs`."""

from runthrough.syntax.repairs import OPTION as OPTION
