"""The names of the `prompt` domain's scorers. The command line lists them without loading the rest of the config."""

from typing import Literal

Scoring = Literal["exact", "contains", "regex", "number", "answer", "json", "tool", "code", "judge"]
