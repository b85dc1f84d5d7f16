"""Compare two sizes of the embedded model on a classification set, and print the record."""

import sys
import tempfile
from pathlib import Path

from prompt_domain import hyperagents, set_up

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        set_up(root := Path(scratch), Path(sys.argv[1]).resolve())
        hyperagents(root, "compare", "--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
        print(hyperagents(root, "report")["markdown"])
