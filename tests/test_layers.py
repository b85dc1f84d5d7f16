import re

from tests.support.repository import SOURCE


def test_the_map_of_the_code_names_every_part_and_imports_run_down_it():
    table = re.search(r"\| Code \|.*?\n\n", (SOURCE / "docs/architecture.md").read_text(), re.DOTALL)[0]
    rows = [re.findall(r"`(\w+)", line.split("|")[1]) for line in table.strip().splitlines()]
    level = {name: place for place, names in enumerate(rows) for name in names}
    for path in (own for own in (SOURCE / "hyperagents").glob("[a-z]*") if own.suffix in ("", ".py")):
        for file in path.rglob("*.py") if path.is_dir() else [path]:
            used = set(re.findall(r"from hyperagents(?:\.| import )([a-z]\w*)", file.read_text()))
            assert not {name for name in used if level[name] < level[path.stem]}, file
        assert path.stem in level
