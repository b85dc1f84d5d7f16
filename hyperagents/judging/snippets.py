"""Running the JavaScript and the Python of a promptfoo test: its assertions and its transforms."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.system.functions import STANDALONE, Arguments, FunctionJob, project_python
from hyperagents.system.process import ProcessManager

_SECONDS = 60.0


class SnippetError(Exception):
    """The code raised an error on this reply, as `JSON.parse` does on one that is not JSON."""


@dataclass(frozen=True)
class Snippets:
    """Runs them in the user's repository. They are the user's own code, so they have no sandbox."""

    processes: ProcessManager
    root: Path

    def call(self, code: Any, language: str, arguments: tuple[object, object], usual_name: str) -> Any:
        """Call inline code or a file's function on an output and a context. Raises `Unscored` if it cannot be run."""
        with tempfile.TemporaryDirectory(prefix=self.processes.scratch_prefix) as scratch:
            if isinstance(code, dict):
                language = code["language"]
            run = self._python if language == "python" else self._javascript
            result = run(code, arguments, usual_name, Path(scratch))
        if result.get("error"):
            raise SnippetError(result["error"])
        return result.get("value")

    def _python(self, code: Any, arguments: tuple[object, object], usual_name: str, folder: Path) -> dict[str, Any]:
        if isinstance(code, dict):
            source, name = code["source"], code["function"] or usual_name
        else:
            body = code if "\n" in code else f"return {code}"
            source, name = f"import json, math\ndef main(output, context):\n{textwrap.indent(body, '    ')}", "main"
        (folder / "snippet.py").write_text(source, encoding="utf-8")
        job = FunctionJob(
            project_python(self.root), f"{folder}/snippet.py:{name}", [Arguments({}, [*arguments])], folder
        )
        self._run(job.argv)
        return vars(job.results()[0])

    def _javascript(self, code: Any, arguments: tuple[object, object], usual_name: str, folder: Path) -> dict[str, Any]:
        job = {"output": arguments[0], "context": arguments[1], "source": code}
        if isinstance(code, dict):
            is_module = re.search(r"^(export|import) ", code["source"], re.MULTILINE)
            file = folder / ("snippet.mjs" if is_module else "snippet.cjs")
            file.write_text(code["source"], encoding="utf-8")
            (folder / "node_modules").symlink_to(self.root / "node_modules")
            job |= {"file": str(file), "function": code["function"]}
        (folder / "job.json").write_text(json.dumps(job))
        if not shutil.which("node"):
            raise Unscored("blocked", "a test has JavaScript, which needs `node` on the PATH")
        self._run(["node", str(STANDALONE / "call_script.cjs"), str(folder / "job.json"), str(folder / "result.json")])
        return dict(json.loads((folder / "result.json").read_bytes()))

    def _run(self, argv: list[str]) -> None:
        done = self.processes.run(argv, self.root, _SECONDS)
        if done.code or done.timed_out:
            raise Unscored("crash", f"the code of an assertion or a transform could not be run{done.tail()}")
