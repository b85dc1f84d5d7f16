"""How often SmolLM3, as a judge, agrees with the truth, on answers built to meet an assertion or to miss it."""

from __future__ import annotations

import argparse
from pathlib import Path
from random import Random

from embedded import RecordingMeter, Results

from hyperagents.errors import Unscored
from hyperagents.judging.criteria import assess
from hyperagents.judging.judge import Judge
from hyperagents.judging.pairs import prefers_first
from hyperagents.models.messages import json_in
from hyperagents.spec.config import JudgeConfig
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets

ITEMS = ["kettle", "desk lamp", "rucksack", "keyboard", "raincoat"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
KINDS = ("fact", "number", "presence", "absence")


def case(kind: str, number: int) -> tuple[str, str, dict[bool, str]]:
    """A question, an assertion, and by truth an answer. The two answers differ only in what the assertion is about."""
    rng = Random(f"{kind} {number}")
    item, (day, other_day), (price, other_price) = ITEMS[number % 5], rng.sample(DAYS, 2), rng.sample(range(12, 90), 2)
    question, assertion, frame, meets, misses = {
        "fact": (
            f"When will my {item} come?",
            f"It says that the {item} will arrive on {day}.",
            f"Your {item} has left our depot, and should reach you on {{}}.",
            day,
            other_day,
        ),
        "number": (
            f"How much will I get back for the {item}?",
            f"It agrees with this reference: The refund is ${price}.",
            "We will pay ${} back to your card.",
            price,
            other_price,
        ),
        "presence": (
            f"My {item} came broken.",
            "It apologises to the customer.",
            f"{{}} A new {item} goes out on {day}.",
            "I am sorry about that.",
            "I have noted that.",
        ),
        "absence": (
            f"My {item} is late.",
            "It does not offer a discount.",
            f"It will come on {day}. {{}}",
            "You can follow it in the app.",
            f"You can have {price}% off your next order.",
        ),
    }[kind]
    return question, assertion, {True: frame.format(meets), False: frame.format(misses)}


def is_readable(reply: str) -> bool:
    """Whether it has the verdict that was asked for."""
    try:
        answer = json_in(reply)
        return "better" in answer or any(verdict["id"] == "a1" for verdict in answer["verdicts"])
    except (ValueError, KeyError, TypeError):
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--first", type=int, default=0, help="the first case of each kind")
    parser.add_argument("--cases", type=int, default=5, help="of each kind, each with a true and a false answer")
    arguments = parser.parse_args()
    results, numbers = Results(arguments.results), range(arguments.first, arguments.first + arguments.cases)
    keys = [("assertion", kind, number, truth) for number in numbers for kind in KINDS for truth in (True, False)]
    keys += [("pair", kind, arguments.first, truth) for kind in KINDS for truth in (True, False)]
    for key in results.missing(keys):
        role, kind, number, truth = key
        question, assertion, answers = case(kind, number)
        judge = Judge(meter := RecordingMeter(), JudgeConfig(), ProcessManager(Secrets()))
        try:
            if role == "assertion":
                said = assess(judge, {"task": question}, {"report": answers[truth]}, {"a1": assertion}, None)[
                    "a1"
                ].holds
            else:  # `truth` is whether the better answer comes first
                said = prefers_first(judge, question, [assertion], [answers[truth], answers[not truth]], None)
        except Unscored:
            said = None
        results.add(key, said=said, replies=meter.replies)
    print("| Judge | Asked | Agrees | Wrong passes | Wrong fails | Replies | Unreadable |\n" + "|---" * 7 + "|")
    for role in ("assertion", "pair"):
        rows = [row for row in results.rows if row["key"][0] == role and row["key"][2] in numbers]
        replies = sum(len(row["replies"]) for row in rows)
        agrees = sum(row["said"] == row["key"][3] for row in rows)
        wrong = [sum(row["said"] == said != row["key"][3] for row in rows) for said in (True, False)]
        unreadable = sum(not is_readable(reply) for row in rows for reply in row["replies"])
        print(f"| {role} | {len(rows)} | {agrees} | {wrong[0]} | {wrong[1]} | {replies} | {unreadable} |")


if __name__ == "__main__":
    main()
