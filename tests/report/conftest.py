import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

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


@pytest.fixture
def browse(tmp_path):
    """Opens a page whose script ends by replacing it with URL-encoded JSON, and returns that."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")

    def run(html):
        (page := tmp_path / "driven.html").write_text(html, encoding="utf-8")
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
        flags += "disable-component-update disable-sync window-size=500,800 "
        flags += "virtual-time-budget=4000"
        flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
        command = ["chromium", *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={tmp_path}", "--dump-dom", page.as_uri()]
        done = subprocess.run(command, capture_output=True, timeout=120)
        return json.loads(unquote(re.sub("<[^>]*>", "", done.stdout.decode())))

    return run
