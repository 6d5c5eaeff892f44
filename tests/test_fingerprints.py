"""Whole runs give what they gave. After a change that is meant: tools/fingerprints.py --write."""

import json

import pytest
from fingerprints import CASES, STORED, differences, fingerprint


@pytest.mark.parametrize(("condition", "scheme"), CASES)
def test_a_whole_run_is_unchanged(condition, scheme, tmp_path):
    stored = json.loads(STORED.read_text())[f"{condition}, {scheme}"]
    assert not differences(fingerprint(condition, scheme, tmp_path / "run"), stored)
