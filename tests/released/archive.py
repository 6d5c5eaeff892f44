"""Copies of the folders that released versions wrote."""

from pathlib import Path
from zipfile import ZipFile


def released(name, parent):
    with ZipFile(Path(__file__).parent / "format-1/folders.zip") as archive:
        archive.extractall(parent, [p for p in archive.namelist() if p.startswith(f"{name}/")])
    return parent / name
