"""The branch for a cell that a comparison adopts: its text, with its model and effort written where they belong."""

from __future__ import annotations

import json

from hyperagents.commands.matrix import agent_file, modelled_domains
from hyperagents.engine.commits import PROMOTED
from hyperagents.engine.context import RunContext
from hyperagents.formats import front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import dump_json
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.events import Committed
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.util.text import one_line

_EVIDENCE = {
    "sealed": "sealed tasks, which no search has seen",
    "known": "known tasks: new ones were not tested",
    "sealed and known": "both sealed and known tasks",
}


def commit_adoption(context: RunContext, run: RunFolder, state: RunState) -> Committed | None:
    """None where nothing would change, or where the winner is to do without the agent."""
    matrix = state.started.matrix
    compared = state.compared
    repo = context.store.repo
    assert matrix and compared
    chosen = matrix.named(compared.choice.cell)
    incumbent = matrix.entrants[0]
    if compared.choice.outcome != "adopt" or chosen.cell.dispatch in ("inline", "explore"):
        return None
    files = context.snapshot.files(run.blobs.variant(chosen.cell.variant))
    config = context.store.raw_config()
    wanted = {"model": chosen.model, "effort": chosen.effort}
    changed = {key: value for key, value in wanted.items() if value and value != getattr(incumbent, key)}
    for name in modelled_domains(context):
        written = config["domains"][name]
        if agent := agent_file(context, name):  # the version's own front matter may name what was not run
            old = Definition(agent, context.snapshot.files(context.snapshot.baseline)[agent].decode())
            new = Definition(agent, files[agent].decode())
            keys = [key for key in wanted if key in changed or old.value(key) != new.value(key)]
            said = {"model": new.model_id, "effort": new.effort}
            text = front_matter.without(new.text, [key for key in keys if not wanted[key]])
            values = {key: value for key in keys if (value := wanted[key]) and value != said[key]}
            files[agent] = front_matter.with_values(text, values).encode()
        written |= {key: value for key, value in changed.items() if key in written or not agent}
    if json.dumps(config) != json.dumps(context.store.raw_config()):
        files[CONFIG_PATH] = dump_json(config)
    lines = [
        f"Adopt {one_line(chosen.name, 60)}",
        "",
        *compared.choice.reasons,
        "",
        f"The evidence is from {_EVIDENCE[matrix.evidence]}.",
    ]
    message = "\n".join([*lines, "", "Verdict: adopt", f"Run: {run.id}", ""])
    removed = dict.fromkeys(context.target_files - files.keys())
    commit = repo.commit(state.started.baseline_commit, {**files, **removed}, message, compared.at)
    if commit == state.started.baseline_commit:
        return None
    branch = f"{PROMOTED}/{run.id}"
    repo.create_branch(branch, commit)
    return Committed(generation=None, branch=branch, commit=commit)
