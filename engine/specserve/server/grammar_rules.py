"""The form of a reply in llguidance's Lark syntax: a thought, then text, calls or JSON.

A lazy rule ends at the first text that matches it.
"""

from specserve.models.tokenizer import THINK_END, THINK_START
from specserve.server.any_order import TERMINALS, literal
from specserve.server.calls import AllowedCalls
from specserve.server.thinking import Thinking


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
    rules, firsts, later = [f"tag[lazy]: {before} {literal(form.tag)}"] if form.tag else [], [], []
    for index, function in calls.functions.items():
        head, arguments = f"/{form.head_pattern([function.name])}/", f"SPACE? arguments{index}"
        if form.needs_tag:
            arguments = f"arguments{index}"
            firsts.append(f"tag {head} {arguments}")
        else:
            rules.append(f"head{index}[lazy]: {before} {head}")
            firsts.append(f"head{index} {arguments}")
            firsts += [f"tag SPACE? {head} {arguments}"] if form.tag else []
        later.append(f"{literal(f'{form.separator}{function.name}{form.middle}')} arguments{index}")
    more = f"({' | '.join(later)})*" if calls.several else ""
    closing = f"{'' if form.needs_tag else 'SPACE?'} {literal(form.closing)}"
    text = "TEXT |" if calls.after_text else ""
    return [f"reply: {text} ({' | '.join(firsts)}) {more} {closing}", *rules]
