"""These rules are about the page itself: its fences, tabs, directives and Python."""
