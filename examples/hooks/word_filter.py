"""A hook that ignores messages which hold a listed word, and hides such words in answers.

hooks:
  - name: filter
    command: python3
    args: [word_filter.py, words.txt]
    events: [message, before_send]
"""

import codecs
import functools
import json
import re
import sys
from pathlib import Path

# Markdown would take a row of asterisks for formatting.
MASK = "■"


def decode(data: bytes) -> str:
    """Decodes a file as editors save it: in UTF-8, in UTF-16, or in Chinese Windows' GBK."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("gb18030")


def word_pattern(word: str) -> str:
    """Matches a Latin word only as a whole. Chinese has no spaces, so it matches anywhere."""
    start = "(?<![a-z0-9])" if re.match("[A-Za-z0-9]", word[0]) else ""
    end = "(?![a-z0-9])" if re.match("[A-Za-z0-9]", word[-1]) else ""
    return start + r"\s+".join(map(re.escape, word.split())) + end


@functools.lru_cache(maxsize=1)
def compile_list(data: bytes) -> re.Pattern[str]:
    """Returns one pattern for all the words of a list."""
    lines = [line for line in decode(data).splitlines() if not line.lstrip().startswith("#")]
    words = {word.strip() for line in lines for word in re.split("[,，、]", line)} - {""}
    # Longer words come first, so that a word which starts with another is hidden whole.
    patterns = [word_pattern(word) for word in sorted(words, key=len, reverse=True)]
    matches_nothing = "(?!)"
    return re.compile("|".join(patterns) or matches_nothing, re.IGNORECASE)


def decide(event: str, text: str, words: re.Pattern[str]) -> dict[str, str]:
    if not words.search(text):
        return {"action": "continue"}
    if event == "message":
        return {"action": "stop", "reason": "the message holds a listed word"}
    return {"action": "replace", "text": words.sub(lambda match: MASK * len(match[0]), text)}


def main() -> None:
    word_list = Path(sys.argv[1] if len(sys.argv) > 1 else "words.txt")
    # A missing list fails the start, where `claw doctor` sees it.
    compile_list(word_list.read_bytes())
    for line in sys.stdin:
        request = json.loads(line)
        # The list is read each time, so that an edit applies to the next message.
        words = compile_list(word_list.read_bytes())
        answer = decide(request["event"], request["text"], words)
        print(json.dumps({"id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
