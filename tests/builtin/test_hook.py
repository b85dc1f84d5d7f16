import json
import shlex
import socket

import pytest

from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.builtin.claude.dry_run import rehearse
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets


def says(value, code=0):
    return f"echo {shlex.quote(json.dumps(value))}; exit {code}"


def decides(decision, event="PreToolUse"):
    return {"hookSpecificOutput": {"hookEventName": event, "permissionDecision": decision}}


def case(command="exit 2", matcher="Bash", call="echo hello", also=None, **fields):
    handlers = [{"type": "command", "command": own, **fields} for own in filter(None, [command, also])]
    call = ("Bash", {"command": call}) if isinstance(call, str) else call
    return [{"hooks": handlers} | ({} if matcher is None else {"matcher": matcher})], call


READ = "Read", {"file_path": "notes/a.txt"}
CASES = {
    "exit 0": (case("exit 0"), False),
    "exit 1": (case("exit 1"), False),
    "exit 2": (case(), True),
    "arguments, and no shell": (case("sh", args=["-c", 'test -d "$0" && exit 2', "${CLAUDE_PROJECT_DIR}"]), True),
    "exit 2 beats allow": (case(says(decides("allow"), 2)), True),
    "deny": (case(says(decides("deny"))), True),
    "deny on exit 1": (case(says(decides("deny"), 1)), True),
    "ask": (case(says(decides("ask"))), True),
    "allow": (case(says(decides("allow"))), False),
    "an unknown decision": (case(says(decides("block"))), False),
    "another event's name": (case(says(decides("deny", "PostToolUse"))), False),
    "no event name": (case(says({"hookSpecificOutput": {"permissionDecision": "deny"}})), False),
    "a decision at the top": (case(says({"permissionDecision": "deny"})), False),
    "the old block": (case(says({"decision": "block", "reason": "no"})), True),
    "the old approve": (case(says({"decision": "approve"})), False),
    "the old block beside allow": (case(says({"decision": "block"} | decides("allow"))), True),
    "text before the JSON": (case("echo hi; " + says(decides("deny"))), False),
    "JSON on stderr": (case(f"({says(decides('deny'))}) >&2"), False),
    "continue false": (case(says({"continue": False})), False),
    "a timeout": (case("sleep 20; exit 2", timeout=1), False),
    "onFailure": (case("exit 1", onFailure="block"), True),
    "onFailure and success": (case("exit 0", onFailure="block"), False),
    "async": (case(**{"async": True}), False),
    "one of two denies": (case(says(decides("allow")), also=says(decides("deny"))), True),
    "it runs under sh": (case('[ -n "$CLAUDE_PROJECT_DIR" ] && [ "$0" != bash ] && exit 2'), True),
    "no matcher": (case(matcher=None), True),
    "an empty matcher": (case(matcher=""), True),
    "a star": (case(matcher="*"), True),
    "a part of a name": (case(matcher="Bas"), False),
    "lower case": (case(matcher="bash"), False),
    "a list": (case(matcher="Edit|Bash"), True),
    "a list with commas": (case(matcher="Edit, Bash"), True),
    "an unanchored pattern": (case(matcher="as."), True),
    "a broken pattern": (case(matcher="Bash("), False),
    "stdin": (case("""grep -q '"tool_input":{"command":"echo hello"' && exit 2"""), True),
    "an absolute path": (case("""grep -q '"file_path":"/' && exit 2""", "Read", READ), True),
    "if, a prefix": (case(**{"if": "Bash(echo:*)"}), True),
    "if, half a word": (case(**{"if": "Bash(ech:*)"}), False),
    "if, a later command": (case(call="true && echo hello", **{"if": "Bash(echo *)"}), True),
    "if, inside quotes": (case(call="echo 'a; ls b'", **{"if": "Bash(ls *)"}), False),
    "if, a file name": (case(matcher="Read", call=READ, **{"if": "Read(*.txt)"}), True),
    "if, another folder": (case(matcher="Read", call=READ, **{"if": "Read(src/**)"}), False),
}


def guarded(repo, groups, tasks, target=".claude/settings.json", event="PreToolUse"):
    repo.write(".claude/settings.json", {"hooks": {event: groups}})
    repo.write("notes/a.txt", "hello")
    repo.write("calls.json", [{"question_id": n, **task} for n, task in enumerate(tasks)])
    repo.configure(domains={"hook": {"builtin": "claude-hook", "target": target, "tasks": "calls.json"}})
    repo.commit()
    return repo


@pytest.mark.parametrize("name", CASES)
def test_the_simulation_agrees_with_claude_code(name, bare):
    (groups, (tool, given)), blocked = CASES[name]
    reached = [{"matcher": tool, "hooks": [{"type": "command", "command": "true"}]}]
    guarded(bare, groups + reached, [{"input": {"tool_name": tool, "tool_input": given}, "expected": "block"}])
    hooks = {"PreToolUse": groups}
    launch = ClaudeRequest("Go", bare.root, "claude-sonnet-5-6", 60, 1000, tools=[tool], allowed=["Bash"], hooks=hooks)
    turn, _ = rehearse(launch, ProcessManager(Secrets()), [(tool, given)])

    really = "gave:" not in turn.trace()
    simulated = bare.json("domain", "check")["domains"][0]["tasks"][0]["output"] == "block"
    assert (really, simulated) == (blocked, blocked), turn.trace()


def test_a_hook_has_no_network_no_key_no_answers_and_cannot_write_outside(bare, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-made-up-secret")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        attempts = {
            "write here": "touch here",
            "write outside": f"touch {shlex.quote(str(bare.root))}/notes/escaped || test -w {shlex.quote(__file__)}",
            "connect": f"bash -c 'echo >/dev/tcp/127.0.0.1/{ours.getsockname()[1]}'",
            "read a key": 'test -n "$MY_KEY"',
            "read the answers": f"cat calls.json || cat {shlex.quote(str(bare.root))}/calls.json",
        }
        command = "read -r call; " + "".join(
            f'case "$call" in *"{k}"*) ({v}) && exit 2;; esac; ' for k, v in attempts.items()
        )
        guarded(bare, case(command)[0], [{"input": name, "expected": "block"} for name in attempts])
        assert bare.json("evaluate")["fitness"] == 1 / 5
        assert not (bare.root / "notes/escaped").exists()
        assert bare.json("evaluate", "--no-sandbox")["fitness"] == 4 / 5


def test_without_a_sandbox_it_takes_a_flag(bare, tmp_path, monkeypatch):
    guarded(bare, case()[0], [{"input": "ls", "expected": "block"}])
    (broken := tmp_path / "bin/bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(broken.parent), prepend=":")
    said = bare.run("evaluate", code=2).stderr
    assert "no user namespaces" in said and "--no-sandbox" in said
    assert bare.json("evaluate", "--no-sandbox")["fitness"] == 1


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ('data["permissions"] = {"allow": ["Bash"]}', "outside its hooks"),
        ('data["hooks"]["SessionStart"] = data["hooks"]["PreToolUse"]', "cannot be tested"),
    ],
)
def test_only_hooks_that_are_tested_may_change(bare, edit, why):
    bare.set_proposer(f"data = json.loads(text)\n{edit}\ntext = json.dumps(data)")
    guarded(bare, case()[0], [{"input": "ls", "expected": "allow"}])
    assert why in " ".join(bare.evolve("--generations", 1)["reasons"])


def test_tasks_that_reach_no_hook_are_refused(bare):
    guarded(bare, case(matcher="Write")[0], [{"input": "ls", "expected": "allow"}])
    assert "no task of calls.json reaches a hook" in bare.run("evaluate", code=2).stderr


def test_a_prompt_can_be_blocked(bare):
    tasks = [
        {"input": {"prompt": "my password"}, "expected": "block"},
        {"input": {"prompt": "hi"}, "expected": "allow"},
    ]
    guarded(bare, case("! grep -q password || exit 2", None)[0], tasks, event="UserPromptSubmit")
    assert bare.json("evaluate")["fitness"] == 1


def test_a_hook_that_cannot_start_is_no_result(bare):
    guarded(bare, case("no-such-program")[0], [{"input": "ls", "expected": "allow"}])
    assert "could not start" in bare.run("evaluate", code=2).stderr


@pytest.mark.parametrize("place", ["$HOME", "."])
def test_each_call_starts_afresh_with_all_of_dot_claude(bare, place):
    bare.write(".claude/lib/once.sh", f"test -e {place}/seen && exit 0; touch {place}/seen; exit 2")
    guarded(bare, case(". .claude/lib/once.sh")[0], [{"input": f"ls {n}", "expected": "block"} for n in range(3)])
    assert bare.json("evaluate")["fitness"] == 1
