"""Refuses a varied key that makes no difference, since its sweep would repeat one result."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from iabsim.errors import UsageError
from iabsim.experiment.loading import Loaded, flatten


class EffectCheck:
    """Call `note` for every point, and then `refuse_idle_keys`."""

    def __init__(self, varied: list[str]) -> None:
        self._reasons: dict[str, str] = {}
        self._always_idle = set(varied)
        # For each key, and each setting of the other keys, the scenarios that its values gave.
        self._scenarios: dict[str, dict[str, list[bytes]]] = {key: {} for key in varied}
        self._remarks: list[str] = []

    def note(self, point: Mapping[str, Any], loaded: Loaded, idle: Mapping[str, str]) -> None:
        scenario = hashlib.sha256(json.dumps(loaded.resolved_keys()).encode()).digest()
        self._remarks = loaded.remarks
        for key, value in point.items():
            others = repr([other for name, other in point.items() if name != key])
            self._scenarios[key].setdefault(others, []).append(scenario)
            inner_keys = flatten({key: value})  # several, where the value is a table
            if inner_keys.keys() <= idle.keys():
                self._reasons[key] = " ".join(idle[inner] for inner in inner_keys)
            else:
                self._always_idle.discard(key)

    def refuse_idle_keys(self) -> None:
        for key, groups in self._scenarios.items():
            if key in self._always_idle:
                raise UsageError(
                    f"--vary {key} would change nothing, at any point. {self._reasons[key]} Make "
                    "that condition true with --set or a further --vary, or leave this key out."
                )
            if all(len(group) > len(set(group)) == 1 for group in groups.values()):
                remarks = "".join(f"{remark} " for remark in self._remarks if key in remark)
                raise UsageError(
                    f"--vary {key} would change nothing: all its values give the same scenario. "
                    f"{remarks}Give values that differ in effect, or leave this key out."
                )
