"""An agent's state as plain arrays and JSON, and back: what goes in comes out with its types."""

import json
import re
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from iabsim.arrays import Array, Arrays
from iabsim.errors import UsageError

LAYOUT = "(layout)"  # no array's name has brackets


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def pack(state: Any, owner: str) -> Arrays:
    """Turn an agent's state into copies of its arrays, each named by its path in the state (such as
    "layers.0.weights"), and one more array with the JSON layout that holds all the rest."""
    if not isinstance(state, Mapping):
        raise UsageError(
            f"{owner}.state returned {state!r:.40}. Return a dictionary, such as "
            '{"weights": self.weights}.'
        )
    arrays: Arrays = {}

    def store(array: Array, path: tuple[Any, ...]) -> str:
        name = ".".join(re.sub(r"[^\w.]", "_", str(step))[:60] for step in path)
        while name in arrays:
            name += f"_{len(arrays)}"
        arrays[name] = np.array(array, order="C")
        return name

    def lay_out(value: Any, path: tuple[Any, ...]) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: store(np.asarray(value), path)}
        if value is None or isinstance(value, int | float | str):
            return value
        if is_tensor(value):
            # NumPy has no bfloat16, and float32 holds each of its values exactly.
            dtype = str(value.dtype).removeprefix("torch.")
            widened = value.float() if dtype == "bfloat16" else value
            return {"tensor": [store(widened.numpy(force=True), path), dtype]}
        if isinstance(value, Mapping):
            return {"dict": [[key_of(k, path), lay_out(v, (*path, k))] for k, v in value.items()]}
        if type(value) in (list, tuple):
            return {type(value).__name__: [lay_out(v, (*path, n)) for n, v in enumerate(value)]}
        raise UsageError(_complaint(owner, value, path))

    def key_of(key: Any, path: tuple[Any, ...]) -> Any:
        if type(key) is tuple:
            return {"tuple": [key_of(part, path) for part in key]}
        return lay_out(key.item() if isinstance(key, np.generic) else key, path)

    layout = json.dumps(lay_out(state, ())).encode()
    return arrays | {LAYOUT: np.frombuffer(layout, np.uint8)}


def unpack(arrays: Arrays) -> Any:
    """Rebuild an agent's state, as a new copy with its tensors on the CPU. This never runs code
    from the arrays, so it is safe on a checkpoint from elsewhere."""

    def build(layout: Any) -> Any:
        match layout:
            case {"array": name}:
                return arrays[name].copy()
            case {"scalar": name}:
                return arrays[name][()]
            case {"tensor": [name, dtype]}:
                tensor = import_module("torch").tensor(arrays[name])
                return tensor.bfloat16() if dtype == "bfloat16" else tensor
            case {"dict": items}:
                return {build(key): build(value) for key, value in items}
            case {"list": items}:
                return [build(item) for item in items]
            case {"tuple": items}:
                return tuple(map(build, items))
        return layout

    return build(json.loads(arrays[LAYOUT].tobytes()))


def _complaint(owner: str, value: Any, path: tuple[Any, ...]) -> str:
    place, kind = "".join(f"[{step!r:.40}]" for step in path), type(value).__name__
    if isinstance(value, np.ndarray):
        kind = f"array of {value.dtype}"
    fix = "Give arrays or tensors of numbers, or numbers and text, in dictionaries, lists or tuples"
    if hasattr(value, "state_dict"):
        fix = "Give its state_dict(), and call load_state_dict in `restore`"
    return f"{owner}.state(){place} is of type {kind}, which a checkpoint cannot hold. {fix}."
