from xml.etree import ElementTree

from specserve.bench.client import Step
from specserve.bench.trace import WIDTH, as_svg, print_steps

STEPS = [Step([], ["</text>"], []), Step([" a", "\n"], ["\x1b[2J"], ["[red]", " "])]


def test_tokens_stay_text_in_the_terminal(capsys):
    print_steps(STEPS)
    assert capsys.readouterr().out.splitlines() == [
        "Step  Accepted   Model's own  Rejected",
        "1                [</text>]",
        r"2     [ a] [\n]  [\x1b[2J]    [[red]] [ ]",
        "",
        "4 tokens in 2 steps; 2 of 4 drafted were accepted",
    ]


def test_a_chain_shows_who_guessed(capsys):
    steps = [Step([], ["a"], []), Step(["b"], ["c"], [], "ngram"), Step([], ["d"], ["e"], "mtp")]
    print_steps(steps)
    assert capsys.readouterr().out.splitlines() == [
        "Step  Source  Accepted  Model's own  Rejected",
        "1                       [a]",
        "2     ngram   [b]       [c]",
        "3     mtp               [d]          [e]",
        "",
        "mtp: 0 of 1 drafted were accepted",
        "ngram: 1 of 1 drafted were accepted",
        "4 tokens in 3 steps; 1 of 2 drafted were accepted",
    ]
    assert {"from ngram", "from mtp"} <= set(ElementTree.fromstring(as_svg("", steps)).itertext())


def test_tokens_stay_text_in_the_picture_and_inside_it():
    texts = ElementTree.fromstring(as_svg("\0 &", STEPS * 20)).findall("{*}text")
    assert {r"\x00 &", "</text>", r"\x1b[2J"} <= {each.text for each in texts}
    assert max(float(each.get("x")) + float(each.get("textLength")) for each in texts) < WIDTH
