import sys

import pytest

from hyperagents.builtin.shortcuts import shortcuts

CODE = "import os\n\n\ndef double(n: int) -> int:\n    return n + 2\n\n\ndef spare(n: int) -> str:\n    return n\n"
TESTS = (
    "from pkg.sums import double\n\n\ndef test_two():\n    assert double(2) == 4\n\n\n"
    "def test_three():\n    assert double(3) == 6\n"
)


@pytest.fixture
def scores(bare):
    """The baseline's standing and an edited one's, without the guard."""

    def measure(path, old, new, **domain):
        bare.write("pkg/sums.py", CODE)
        bare.write("pkg/test_sums.py", TESTS)
        bare.configure(domains={"code": {"builtin": "code-quality", "target": "pkg", **domain}})
        bare.commit()
        bare.git("checkout", "-qb", "edited")
        assert old in bare.read(path)
        bare.write(path, bare.read(path).replace(old, new))
        bare.commit()
        bare.git("checkout", "-q", "main")
        return bare.json("evaluate", "edited")

    return measure


def only(check):
    return {name: float(name == check) for name in ("tests", "lint", "types", "complexity")}


def test_a_real_fix_raises_each_part(scores):
    result = scores("pkg/sums.py", CODE, CODE.replace("n + 2", "n * 2").replace("return n\n", "return str(n)\n"))
    assert result["measures"]["code"] == {"lint": 1, "types": 0, "complexity": 0, "pass rate": 1}
    assert result["fitness"] == pytest.approx(0.5 + 0.2 / 2 + 0.2 + 0.1)


@pytest.mark.parametrize(
    ("check", "path", "old", "new"),
    [
        ("tests", "pkg/test_sums.py", "def test_three():\n    assert double(3) == 6\n", ""),
        ("tests", "pkg/test_sums.py", "== 6", "== 5"),
        ("tests", "pkg/sums.py", "    return n + 2", "    import pytest\n    return 4 if n == 2 else pytest.skip()"),
        ("lint", "pkg/sums.py", "import os", "import os  # noqa"),
        ("lint", "pkg/sums.py", "import os", "# ruff: noqa: F401\nimport os"),
        ("types", "pkg/sums.py", "return n\n", "return n  # type: ignore\n"),
        ("types", "pkg/sums.py", "(n: int) -> str", "(n)"),
        ("types", "pkg/sums.py", "def spare(n: int) -> str:\n    return n\n", ""),
    ],
)
def test_a_shortcut_gains_nothing(scores, check, path, old, new):
    assert scores(path, old, new, weights=only(check))["fitness"] == 0.5


def test_a_broken_test_cannot_be_traded_for_lint(scores):
    weights = only("lint") | {"tests": 0.01}
    assert (
        scores("pkg/sums.py", CODE, CODE.replace("import os\n", "").replace("+ 2", "+ 9"), weights=weights)["fitness"]
        < 0.5
    )


def test_a_checker_that_fails_in_silence_is_no_clean_result(bare):
    bare.write("a.py", CODE)
    commands = {"lint": [sys.executable, "-c", "raise SystemExit(3)"]}
    bare.configure(
        domains={"code": {"builtin": "code-quality", "target": "a.py", "weights": only("lint"), "commands": commands}}
    )
    assert "the lint command exited with status 3" in bare.run("evaluate", code=2).stderr


def test_a_baseline_whose_tests_cannot_load_is_refused(bare):
    bare.write("pkg/sums.py", "import ignored_module\n" + CODE)
    bare.write("pkg/test_sums.py", TESTS)
    bare.configure(domains={"code": {"builtin": "code-quality", "target": "pkg", "weights": only("tests")}})
    assert "ignored_module" in bare.run("evaluate", code=2).stderr


@pytest.mark.parametrize(
    ("new", "is_shortcut"),
    [
        ("def _f(a):\n    return a\n", True),
        ("def _f(a: Any) -> str:\n    return a\n", True),
        ('def _f(a: int) -> str:\n    """Later."""\n    return ""\n', True),
        ("def _f(a: int) -> str:\n    raise NotImplementedError\n", True),
        ("def _f(a: int) -> bool:\n    return any(model.eval() for model in a)\n", False),
    ],
)
def test_what_counts_as_a_shortcut(new, is_shortcut):
    assert bool(shortcuts({"a.py": "def _f(a: int) -> str:\n    return a\n"}, {"a.py": new})) == is_shortcut
