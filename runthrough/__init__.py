"""Runthrough reads a page as a program: it checks the page, and then runs it."""
