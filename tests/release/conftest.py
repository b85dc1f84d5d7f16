import tarfile

import pytest

from tests.release.surface import FIXTURES
from tests.support.repository import Repository


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Unpacks a project as the release left it, and goes there."""

    def unpack(name):
        with tarfile.open(FIXTURES / f"{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        monkeypatch.chdir(tmp_path / "project")
        return Repository(tmp_path / "project")

    return unpack
