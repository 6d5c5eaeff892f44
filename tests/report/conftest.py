import shutil

import pytest

from iabsim.report.page import read_page
from iabsim.report.style import house_style


@pytest.fixture(scope="session")
def plates_of():
    """A folder's figures by name, drawn but not saved."""

    def read(folder):
        with house_style():
            return {plate.name: plate for part in read_page(folder).parts for plate in part.plates}

    return read


@pytest.fixture
def run_copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.path, tmp_path / "run")
