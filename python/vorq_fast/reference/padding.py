"""Cuts long runs of white space and invisible characters, which a requester cannot see."""

import re

_LONGEST_RUN = 64
_BLANK = re.compile(
    r"\\[bfnrtu].*|"
    "[\0- \x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u2000-\u200f"
    "\u2028-\u202f\u205f-\u206f\u2800\u3000\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_CHARACTER_OF_JSON = re.compile(r"\\u....|\\.|.", re.DOTALL)


def trimmed(texts: list[str]) -> list[str]:
    """A run goes on from one text into the next. A lone surrogate becomes U+FFFD."""
    run, kept = 0, []
    for text in texts:
        characters = []
        for each in _CHARACTER_OF_JSON.findall(text) if isinstance(text, WrittenJson) else text:
            run = run + 1 if _BLANK.match(each) else 0
            characters += [each] * (run <= _LONGEST_RUN)
        kept.append(re.sub("[\ud800-\udfff]", "\ufffd", "".join(characters)))
    return kept


class WrittenJson(str):
    """JSON that we wrote, in which an escaped control character is as blank as it was before."""
