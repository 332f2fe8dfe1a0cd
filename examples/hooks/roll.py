"""A hook that answers `/roll 2d6` without calling the model.

hooks:
  - { name: roll, command: python3, args: [roll.py], events: [message] }
"""

import json
import random
import re
import sys
import unicodedata

MAX_DICE = 100
MAX_SIDES = 1000
USAGE = f"Try /roll 2d6 or /roll d20+3, with up to {MAX_DICE} dice of 2 to {MAX_SIDES} sides."
DICE = re.compile(r"(?P<count>\d{0,4})d(?P<sides>\d{1,4})(?P<bonus>[+-]\d{1,4})?")


def roll(dice: str) -> str:
    """Returns the reply to dice such as `2d6`."""
    match = DICE.fullmatch(dice)
    if not match:
        return USAGE
    count = int(match["count"] or 1)
    sides = int(match["sides"])
    if not (1 <= count <= MAX_DICE and 2 <= sides <= MAX_SIDES):
        return USAGE
    rolls = [random.randint(1, sides) for _ in range(count)]
    total = sum(rolls) + int(match["bonus"] or 0)
    return f"{dice}: {total} {rolls}"


def decide(text: str) -> dict[str, str]:
    # NFKC turns the full-width characters of a Chinese keyboard into plain ones.
    words = unicodedata.normalize("NFKC", text).lower().split()
    if words[:1] != ["/roll"]:
        return {"action": "continue"}
    return {"action": "reply", "text": roll("".join(words[1:]) or "1d6")}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        answer = decide(request["text"])
        print(json.dumps({"id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
