"""Holds the words by which a page promises speculation, or announces a server without it."""

import re

_DRAFTING = r"(?:specul|draft|mtp|eagle|assistant)"

METHODS = {
    "eagle3": re.compile(r"(?i)\beagle[ -]?3\b"),
    "mtp": re.compile(r"(?i)\bmtp\b|multi.token pred"),
    "ngram": re.compile(r"(?i)\bn-?gram\b|prompt.lookup"),
    "dflash": re.compile(r"(?i)\bdflash\b"),
    "fast_draft": re.compile(r"(?i)\bfast.?draft\b"),
}
SPECULATION = re.compile(
    r"(?i)specul|(?-i:\bEAGLE\b)|\bdraft(?:er|ing| model| head)|\bwith (?:\w+ ){0,2}draft\b|"
    + "|".join(method.pattern.removeprefix("(?i)") for method in METHODS.values())
)
BASELINE = re.compile(
    rf"""baseline | \balone\b | \bplain | \bvanilla | \bregular | \bstandard | \bnormal
    | (?:target|main)(?:\ model)?[ -]only | only\ the\ (?:target|main)
    | \b(?:without|no|non|not|disabl\w+|off)\b[^.,]{{0,25}}{_DRAFTING}
    | {_DRAFTING}[^.,]{{0,25}}\b(?:off|disabled|not)\b""",
    re.IGNORECASE | re.VERBOSE,
)
