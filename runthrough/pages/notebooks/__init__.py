"""Jupyter notebooks. The page is their cells, laid out as the scripts that they stand for."""
