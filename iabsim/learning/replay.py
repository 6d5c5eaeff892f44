"""First-in-first-out replay memories, one for each agent."""

from collections.abc import Container

import numpy as np

from iabsim.arrays import Array, Arrays


class Replay:
    """Rows of named columns, each of shape (agent, row, ...).

    A row holds an observation, the "action" taken and its "reward". The next observation is the
    following row's, so each is stored once. A row whose reward is NaN is never learned from: it
    ends a trajectory, or its reward never arrived.
    """

    def __init__(self, capacity_rows: int) -> None:
        self.capacity_rows = capacity_rows
        self.columns: Arrays = {}
        self.rows_added = 0
        self._latest_rows = 0

    def add(self, rows: Arrays) -> None:
        """Append whole trajectories: each agent's last row must have a NaN reward."""
        count = min(rows["reward"].shape[1], self.capacity_rows)
        places = (self.rows_added + np.arange(count)) % self.capacity_rows
        for name, values in rows.items():
            self._column(name, values)[:, places] = values[:, -count:]
        self.rows_added += count
        self._latest_rows = count

    def is_latest(self) -> Array:
        """By row: whether the last `add` wrote it."""
        ages = (self.rows_added - 1 - np.arange(self.capacity_rows)) % self.capacity_rows
        return ages < self._latest_rows

    def draw(self, uniforms: Array, among: Array | bool = True) -> Array:
        """For uniforms of shape (agent, ...), rows in `among` with a known reward (0 if none)."""
        rows = np.zeros(uniforms.shape, np.intp)
        for agent, is_open in enumerate(~np.isnan(self.columns["reward"]) & among):
            known = np.flatnonzero(is_open[: self.rows_added])
            if len(known):
                rows[agent] = known[(uniforms[agent] * len(known)).astype(np.intp)]
        return rows

    def mean_rewards(self, agents: slice) -> Array:
        """Shape (agent, 1)."""
        return np.nanmean(self.columns["reward"][agents, : self.rows_added], 1, keepdims=True)

    def take(self, agents: slice | Array, rows: Array, without: Container[str] = ()) -> Arrays:
        first_rows = self.capacity_rows * np.arange(len(self.columns["reward"]))[agents, None]
        places = first_rows + rows % self.capacity_rows
        all_rows = self.columns["reward"].size
        return {
            name: column.reshape(all_rows, *column.shape[2:]).take(places, axis=0)
            for name, column in self.columns.items()
            if name not in without
        }

    def state(self) -> Arrays:
        filled = {name: column[:, : self.rows_added] for name, column in self.columns.items()}
        return {"rows_added": np.array(self.rows_added), **filled}

    def restore(self, state: Arrays) -> None:
        self.rows_added = int(state["rows_added"])
        for name, values in state.items():
            if name != "rows_added":
                self._column(name, values)[:, : values.shape[1]] = values

    def _column(self, name: str, like: Array) -> Array:
        if name not in self.columns:
            shape = (len(like), self.capacity_rows, *like.shape[2:])
            self.columns[name] = np.zeros(shape, like.dtype)
        return self.columns[name]
