"""The form of a reply in llguidance's Lark syntax: a thought, then text, calls or JSON.

A lazy rule ends at the first text that matches it.
"""

from specserve.decoding.settings import Thinking
from specserve.models.tokenizer import THINK_END, THINK_START
from specserve.server.any_order import TERMINALS, WHITESPACE, literal
from specserve.server.calls import AllowedCalls


def reply_source(rules: list[str], thinking: Thinking, free_text: bool = False) -> str:
    """`rules` define `reply`, and may use `TEXT` if the reply is `free_text`."""
    start, text, thought = "reply", "ANY", f"ANY {literal(THINK_END)}"
    if thinking is Thinking.OPEN:
        start = "thought BREAKS? reply"
    elif thinking is Thinking.POSSIBLE:
        # Where JSON is due, a space must not commit the model to a thought.
        opening = (r"/\s*/ " if free_text else "") + literal(THINK_START)
        start = "(thought BREAKS?)? reply"
        text, thought = f"ANY & ~({opening} ANY)", f"{opening} {thought}"
    frame = [f"start: {start}", f"thought[lazy]: {thought}", f"TEXT: {text}"]
    return "\n".join([*frame, "ANY: /(?s:.*)/", r"BREAKS: /\n{1,4}/", *TERMINALS, *rules])


def calls_rules(calls: AllowedCalls) -> list[str]:
    """Defines `reply`. The arguments of the tool at index 3 must be the rule `arguments3`."""
    form, before = calls.call_format, "TEXT" if calls.after_text else ""
    space = "" if form.needs_tag else "SPACE?"
    rules = [f"tag[lazy]: {before} {literal(form.tag)}"] if form.tag else []
    firsts, later = [], []
    for index, function in calls.functions.items():
        head = f"/{form.head_pattern([function.name], f'({WHITESPACE})?')}/"
        starts = [f"tag {space} {head}"] if form.tag else []
        if not form.needs_tag and calls.after_text:
            # Free text needs no limit on spaces, and counting them for each tool costs too much.
            rules.append(f"text{index}[lazy]: TEXT /{form.head_pattern([function.name])}/")
            starts.append(f"text{index}")
        elif not form.needs_tag:
            starts.append(head)
        firsts.append(f"({' | '.join(starts)}) {space} arguments{index}")
        later.append(f"{literal(f'{form.separator}{function.name}{form.middle}')} arguments{index}")
    more = f"({' | '.join(later)})*" if calls.several else ""
    end = literal(form.closing)
    if calls.several and str(form.separator).startswith(with_break := f"{form.closing}\n"):
        # A line break after a call must not commit the model to another call.
        end = f"({literal(with_break)} | {end})"
    whole = f"({' | '.join(firsts)}) {more} {space} {end}"
    return [f"reply: {'TEXT |' if calls.after_text else ''} {whole}", *rules]
