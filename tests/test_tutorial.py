"""docs/tutorial.md, run as a reader would run it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
END_OF_STEP = "-- end of step --\n"
VARYING = {
    r"\b\d{8}-\d{6}(-\d+)?\b": "RUN",
    r"\b[0-9a-f]{7,40}\b": "HASH",
    r"\b\d[\d.]* (s|min|h)\b( \d+ (s|min)\b)?": "TIME",
    r"(?m)^\[.*\$.*\]\n": "",  # the status line that a slow machine prints between results
    r"(?m) +$": "",  # a diff's blank line is a space, which editors strip from the page
}


def steps():
    """Each shell block, with the output that is shown directly under it."""
    install, *rest = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", PAGE, re.DOTALL)
    assert "git clone" in install[0]
    return rest


def run_in_one_shell(blocks, folder):
    """Gives each block's output. It starts where the install leaves a reader: in a clone, with the command on PATH."""
    shutil.copytree(ROOT / "domains/tutorial", folder / "hyperagents/domains/tutorial")
    environment = {name: value for name, value in os.environ.items() if name != "FORCE_COLOR"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for who in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{who}_NAME": "Reader", f"GIT_{who}_EMAIL": "reader@example.com"}
    done = subprocess.run(
        ["sh", "-ec", "".join(f"{block}echo {END_OF_STEP}" for block in blocks)],
        cwd=folder / "hyperagents",
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.split(END_OF_STEP)[:-1]


def steady(output):
    for pattern, name in VARYING.items():
        output = re.sub(pattern, name, output)
    return output.strip()


def test_the_tutorial_shows_what_its_commands_print(tmp_path):
    blocks, shown = zip(*steps(), strict=True)
    printed = run_in_one_shell(blocks, tmp_path)
    for block, expected, actual in zip(blocks, shown, printed, strict=True):
        assert steady(actual) == steady(expected), f"docs/tutorial.md shows other output for:\n{block}"
    assert "Verdict: promoted" in "".join(printed)


def test_the_config_for_a_real_model_is_read(bare):
    shutil.copytree(ROOT / "domains/tutorial", bare.root, dirs_exist_ok=True)
    (config,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    bare.write(".hyperagents/config.json", config)
    bare.commit()
    assert re.search(r"tickets .*prompt\.md +26 +26 +26", bare.run("domain", "list").output)
