"""The real embedded model. The first run downloads it."""

import json

from click.testing import CliRunner

from hyperagents.authoring.demo import make_demo
from hyperagents.cli import cli
from tests.support.repository import Repository


def test_the_loop_runs_on_the_embedded_model(tmp_path, monkeypatch):
    """The demo's own scripts, with the fewest tasks that can be sealed."""
    repo = Repository(make_demo(tmp_path / "demo").root)
    tasks = json.loads(repo.read("domains/texts/tasks.json"))[:26]
    repo.write("domains/texts/tasks.json", [t | {"split": "train" if n < 6 else "test"} for n, t in enumerate(tasks)])
    monkeypatch.chdir(repo.root)
    result = repo.evolve("--domain", "texts", "--generations", 2, "--strategy", "generational")
    assert (result["status"], result["gain"]["tasks"], result["spent"]["usd"]) == ("finished", 20, 0)
    assert result["best"]["fitness"] > result["baseline"]["fitness"]
    assert result["spent"]["output_tokens"] > result["spent"]["task_runs"]


def test_the_demo_never_writes_into_a_folder_that_is_in_use(tmp_path):
    (tmp_path / "mine.txt").touch()
    result = CliRunner().invoke(cli, ["demo", "--dir", str(tmp_path)])
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["mine.txt"])
