"""Building the site as `make site` does, but outside the checkout."""

from pathlib import Path

from mkdocs.commands.build import build
from mkdocs.config import load_config

from runthrough.pages.search import search
from website.gather import PLACES, gather, place_of

ROOT = Path(__file__).parents[2]
PAGES = search(ROOT / folder for folder in PLACES).pages


def build_site(root, folder, **settings):
    source, site = folder / "source", folder / "site"
    gather(root, source)
    settings = {"docs_dir": str(source), "site_dir": str(site), "strict": True} | settings
    build(load_config(str(ROOT / "mkdocs.yml"), hooks=[], **settings))
    return site


def url_of(path):
    place = place_of(path, ROOT)
    return f"{place.parent if place.stem in ('index', 'README') else place.with_suffix('')}/"
