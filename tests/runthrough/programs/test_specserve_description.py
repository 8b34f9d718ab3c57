"""The checker never imports the engine, so this keeps its description of the engine true."""

import argparse
import re
from unittest.mock import Mock

import pytest

from runthrough.programs.catalog import load_catalog
from runthrough.programs.program import Takes
from specserve.cli import build_parser

DESCRIBED = [d for d in load_catalog().descriptions if d.name.startswith("specserve ")]
ADVICE = "update runthrough/programs/products/specserve.toml"


def subcommands():
    actions = build_parser()._actions
    return next(a for a in actions if isinstance(a, argparse._SubParsersAction)).choices


def test_serving_and_exporting_are_described():
    assert {"specserve export", "specserve serve"} <= {d.name for d in DESCRIBED}


@pytest.mark.parametrize("description", DESCRIBED, ids=lambda description: description.name)
def test_the_description_matches_the_real_command_line(description):
    parser = subcommands()[description.name.split()[1]]
    actions = {flag: action for action in parser._actions for flag in action.option_strings}

    assert set(description.flags) == set(actions), ADVICE
    assert description.abbreviations == parser.allow_abbrev, ADVICE
    assert set(description.required) == {f for f, a in actions.items() if a.required}, ADVICE
    for flag, action in actions.items():
        assert (description.flags[flag] is Takes.NOTHING) == (action.nargs == 0), flag
        assert set(description.choices.get(flag, ())) == set(action.choices or ()), flag
    for flag, default in description.defaults.items():
        assert default == str(actions[flag].default), flag


def test_the_described_endpoints_are_those_that_the_engine_serves(monkeypatch):
    from specserve.server import app

    monkeypatch.setattr(app, "CollectorRegistry", Mock)
    routes = app.create_app("name", Mock(), Mock(), None).routes
    served = {re.sub(r"\{.*\}", "*", route.path) for route in routes}
    (description,) = [d for d in DESCRIBED if d.name == "specserve serve"]
    assert set(description.server.paths) == served, ADVICE
