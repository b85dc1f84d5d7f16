"""Improve a DSPy program's instructions. Arguments: a model's name for DSPy, and a JSON Lines file of tickets."""

import json
import sys
from pathlib import Path

import dspy

import hyperagents

lm = dspy.LM(sys.argv[1], cache=False)  # a cache would answer the verdict's fresh runs with old replies
dspy.configure(lm=lm)
program = dspy.Predict(dspy.Signature("ticket -> team", "Say which team should get the ticket."))
cases = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]


def with_instructions(files: dict[str, str]) -> dspy.Module:
    variant = program.deepcopy()
    for name, predictor in variant.named_predictors():
        predictor.signature = predictor.signature.with_instructions(files[f"{name}.md"])
    return variant


result = hyperagents.optimize(
    files={f"{name}.md": predictor.signature.instructions for name, predictor in program.named_predictors()},
    tasks=[{"input": case["ticket"], "expected": case["team"]} for case in cases],
    evaluate=lambda files, task: with_instructions(files)(ticket=task["input"]).team,
    scoring="exact",
    model=lm,
    generations=3,
    progress=True,
)
print(result.verdict, result.diff, sep="\n")
if result.verdict == "promoted":
    with_instructions(result.best.files).save("program.json")
