"""The user's own way of paying for Claude Code: a subscription, or a cloud provider that their settings select."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hyperagents.agents.claude_code import program
from hyperagents.system.process import ask

TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_OURS_TO_SET = ("ANTHROPIC_", "CLAUDE")
_FOR_A_LOGIN = re.compile(
    rf"{TOKEN}|CLAUDE_CONFIG_DIR|ANTHROPIC_(BASE_URL|CUSTOM_HEADERS|(BEDROCK|VERTEX|FOUNDRY|AWS)_\w+)"
    r"|CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_AWS)|SKIP_\w+_AUTH|CLIENT_\w+|API_KEY_HELPER_\w+)"
)
# In settings, a key goes with the address beside it. Without it, that server would be sent the subscription's login.
_FOR_A_PROVIDER = re.compile(
    r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|(AWS|GOOGLE|GCLOUD|CLOUD_ML|VERTEX|AZURE)_\w+|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS"
)
_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "modelOverrides")


def variables(*, keep_login: bool) -> dict[str, str | None]:
    """The user's environment variables that Claude Code must not inherit, each set to none."""
    inherited = (name for name in os.environ if name.startswith(_OURS_TO_SET))
    return {name: None for name in inherited if not (keep_login and _FOR_A_LOGIN.fullmatch(name))}


def settings() -> dict[str, Any]:
    """The part of the user's settings that says who is called, and how to sign in. The rest is never loaded."""
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    with contextlib.suppress(OSError, ValueError, AttributeError):  # Claude Code too does without a broken file
        user_settings = json.loads((folder / "settings.json").read_bytes())
        kept = {key: value for key, value in user_settings.items() if key in _SETTINGS}
        env = {
            name: value
            for name, value in user_settings.get("env", {}).items()
            if _FOR_A_LOGIN.fullmatch(name) or _FOR_A_PROVIDER.fullmatch(name)
        }
        if env:
            kept["env"] = env
        return kept
    return {}


def needs_home() -> bool:
    """Whether Claude Code needs the user's home folder to sign in.

    A token is enough by itself. Any other login, and a cloud provider's, is kept in the user's home folder.
    """
    environment: Mapping[str, str] = settings().get("env", {}) | dict(os.environ)
    return not os.environ.get(TOKEN) or any(name.startswith("CLAUDE_CODE_USE_") for name in environment)


def exists() -> bool:
    """Whether Claude Code says that it is logged in.

    It is asked with the variables and the settings that a run will have. We never read the login itself.
    """
    claude = program.find()
    if not claude:
        return False
    if os.environ.get(TOKEN):
        return True
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file, contextlib.suppress(ValueError, KeyError, TypeError):
        json.dump(settings(), file)
        file.flush()
        argv = [claude, "--setting-sources", "", "--settings", file.name, "auth", "status"]
        output = ask(argv, variables(keep_login=True) | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}).output
        status, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
        return bool(status["loggedIn"])
    return False
