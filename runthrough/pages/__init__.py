"""Reads a file into a Page: its blocks, prose, sections and tabs, each with its place."""

from runthrough.pages.files import PageError
from runthrough.pages.formats import parse_page, read_page
from runthrough.pages.model import Block, Page, Shell

__all__ = ["Block", "Page", "PageError", "Shell", "parse_page", "read_page"]
