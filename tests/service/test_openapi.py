import re
import subprocess
import sys

from tests.support.service import serving


def test_schemathesis_finds_no_server_error(repo, generational):
    """Launching is left out, since each request would start a run. The estimate takes the same body.

    So is removing the domain, which the other routes need.
    """
    run = repo.evolve("--generations", 1)["run_id"]
    repo.write("schemathesis.toml", f'[parameters]\n"path.run" = "{run}"\n"path.name" = "support"\n')
    flags = ["--checks", "not_a_server_error", "--max-examples", "5", "--seed", "0", "--phases", "coverage,fuzzing"]
    with serving(repo) as client:
        for name in ("POST /api/runs", "POST /api/runs/all", "DELETE /api/domains/{name}"):
            flags += ["--exclude-name", name]
        flags += ["-H", f"Authorization: Bearer {client.token}"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json", *flags]
        done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 300
