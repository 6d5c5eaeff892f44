"""Copies a run's inputs into its folder, so that the folder stands alone and can be resumed."""

from hashlib import file_digest
from pathlib import Path

from iabsim.errors import UsageError
from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import (
    ORIGIN_FILE,
    SCENARIO_FILE,
    Run,
    checkpoint_path,
)
from iabsim.experiment.label import VERSION, Label, read_label
from iabsim.experiment.plan import Plan


class Inputs:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._folder = plan, folder
        self._learners = [scheme for scheme, trial in plan.trials.items() if trial.learns]
        self.label = Label(plan.loaded.name, plan.loaded.remarks, VERSION)

    def begin(self, trained: Run | None) -> None:
        """Write the scenario last, so that a folder that has it has all that resuming needs."""
        self._note_agents(trained)
        self._copy_own_files()
        if trained:
            origin = trained.path / ORIGIN_FILE
            origin = origin if origin.exists() else trained.path / SCENARIO_FILE
            write_bytes(self._folder / ORIGIN_FILE, origin.read_bytes())
        write_bytes(self._folder / SCENARIO_FILE, self._plan.loaded.toml().encode())

    def take_up(self, trained: Run | None) -> None:
        """Continue in a folder that this or another version of iabsim began."""
        self.label = label = read_label(self._folder) or self.label
        if (self._folder / ORIGIN_FILE).exists():
            self._note_agents(trained)
        if label.version != VERSION:
            self.fetch_agents()  # first, so that a refusal leaves the folder unchanged
            write_bytes(self._folder / SCENARIO_FILE, self._plan.loaded.toml().encode())
            change = (
                f"iabsim {label.version} began this run. Version {VERSION} resumed it, and "
                "evaluated every scheme."
            )
            remarks = dict.fromkeys([*label.remarks, *self._plan.loaded.remarks, change])
            self.label = self.label._replace(version=VERSION, remarks=list(remarks))
        self._copy_own_files()

    def _note_agents(self, trained: Run | None) -> None:
        if trained:
            self.label = self.label._replace(
                agents_from=str(trained.path.resolve()),
                agent_digests={
                    scheme: _digest(checkpoint_path(trained.path, scheme))
                    for scheme in self._learners
                },
            )

    def _copy_own_files(self) -> None:
        self._list_in_label(*self._plan.sources)
        for name, content in self._plan.sources.items():
            if not (self._folder / name).exists():
                write_bytes(self._folder / name, content)

    def _list_in_label(self, *names: str) -> None:
        self.label = self.label._replace(own_files=sorted({*(self.label.own_files or ()), *names}))
        self.label.save(self._folder)

    def keep(self, name: str, content: bytes) -> None:
        """Copy a file that a scheme turns out to need while it runs."""
        copy = self._folder / name
        if not copy.exists():
            write_bytes(copy, content)
        elif copy.read_bytes() != content:
            raise UsageError(f"{copy} differs from the original. Put the original back as it was.")
        self._list_in_label(name)

    def fetch_agents(self) -> None:
        """If this run evaluates another run's agents, copy their checkpoints into the folder."""
        if not (self._folder / ORIGIN_FILE).exists():
            return
        digests, lender = self.label.agent_digests or {}, self.label.agents_from
        for scheme in self._learners:
            copy = checkpoint_path(self._folder, scheme)
            if copy.is_file() and (scheme not in digests or _digest(copy) == digests[scheme]):
                continue
            original = checkpoint_path(Path(lender), scheme) if lender else None
            if not (original and original.is_file() and _digest(original) == digests.get(scheme)):
                raise UsageError(
                    f"{self._folder} evaluates another run's agents, but {copy} is missing or "
                    f"damaged, and {original or 'that run'} cannot supply it. Repeat the first "
                    "command, and give --out a new folder."
                )
            write_bytes(copy, original.read_bytes())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
