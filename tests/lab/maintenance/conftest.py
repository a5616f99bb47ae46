import shutil

import pytest

from tests.lab.maintenance.labs import imported


@pytest.fixture(scope="package")
def original(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("original") / "lab")


@pytest.fixture
def lab(original, tmp_path):
    return shutil.copytree(original, tmp_path / "lab")
