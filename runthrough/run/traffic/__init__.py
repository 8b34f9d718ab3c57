"""This package records the HTTP answers that a page's commands get."""
