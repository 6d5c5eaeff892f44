"""What has changed, in the scenario and in the user's files, since a run folder was begun."""

from pathlib import Path

from iabsim.errors import UsageError
from iabsim.experiment.files import object_in
from iabsim.experiment.folder import SCENARIO_FILE, SUMMARY_FILE, Run
from iabsim.experiment.label import read_label
from iabsim.experiment.loading import Loaded, build, flatten


def changed_keys(loaded: Loaded, folder: Path) -> list[str]:
    """A phrase for each key that differs from the scenario stored in `folder`.

    The stored scenario is loaded afresh, so keys that are newer than it get their defaults.
    """
    try:
        stored = build(Run(folder).scenario, {}, loaded.name, folder)
    except UsageError as error:
        return [f"its {SCENARIO_FILE} cannot be used ({error})"]
    now, then = flatten(loaded.resolved_keys()), flatten(stored.resolved_keys())
    synonyms = stored.scenario.synonyms()
    for key in [key for key, value in now.items() if value == "auto"]:
        if key == "training.dtype" or (key in synonyms and then[key] == synonyms[key]):
            now[key] = then[key]
    return [
        f"{key} was {_as_typed(then.get(key))}, not {_as_typed(now.get(key))}"
        for key in now | then
        if now.get(key) != then.get(key) and key not in stored.scenario.labels
    ]


def _as_typed(value: object) -> str:
    """The value as TOML writes it, so that the user can give it to --set."""
    return str(value).lower() if isinstance(value, bool) else str(value)[:40]


def changed_files(sources: dict[str, bytes], originals: Path, folder: Path) -> list[str]:
    """A phrase for each of the user's files that is new, gone or changed.

    This includes the files that the schemes opened without declaring them.
    """
    label, summary = read_label(folder), object_in(folder / SUMMARY_FILE)
    listed = summary.get("own_files") if summary else label and label.own_files
    changes = []
    for name in dict.fromkeys([*sources, *(listed or ())]):
        original, copy = originals / name, folder / name
        if listed is not None and name not in listed:
            changes.append(f"{name} is new")
        elif name not in sources and not original.is_file():
            changes.append(f"{name} is gone")
        elif copy.is_file() and copy.read_bytes() != (
            sources[name] if name in sources else original.read_bytes()
        ):
            changes.append(f"{name} has changed")
    return changes
