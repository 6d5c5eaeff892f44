"""Short symbiotic episodes, kept superframe by superframe."""

from typing import NamedTuple

import msgpack
from faults.losses import scripted_loss

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.symbiotic.deployment import Deployment

BRIEF = {
    "training.episodes": 3,
    "training.superframes_per_episode": 20,
    "training.centralized_hidden": [8],
    "training.distributed_hidden": [8],
    "training.minibatch": 8,
    "training.target_every_superframes": 7,
    "evaluation.superframes": 12,
}
ON_DEVICES = {"control.units": "devices"}


class Frame(NamedTuple):
    sent: list  # each (sender, receiver, kind, *fields)
    snr: object
    served: dict  # by device: (user, rate)
    sum_rate: float
    notes: dict

    def of_kind(self, kind):
        return [line for line in self.sent if line[2] == kind]


def deployment_of(keys, stage="evaluation"):
    return Deployment(iabsim.load("symbiotic", keys).scenario, stage)


def trial_of(scheme, keys=None):
    return Plan(iabsim.load("symbiotic", BRIEF | {"schemes": [scheme]} | (keys or {}))).trials[
        scheme
    ]


def play(trial, episode=None):
    """That training episode, or else the evaluation."""
    timetable = trial.timetable("evaluation" if episode is None else "training")
    names, frames = [*timetable.roster.names, "all"], []

    def observe(_, log, figures, world):
        columns = zip(*map(log.column, ("src", "dst", "code", "payload")), strict=True)
        sent = [
            (names[src], names[dst], timetable.messages[code].kind, *msgpack.unpackb(payload)[1:])
            for src, dst, code, payload in columns
        ]
        notes = {names[note.address]: note.text for note in world.notes()}
        served = {
            link.device: (user, link.rate_bps_hz)
            for user, links in world.decoded.items()
            for link in links
        }
        frames.append(Frame(sent, world.snr, served, figures["sum_rate_bps_hz"], notes))

    trial.evaluate(observe) if episode is None else trial.train(episode, observe)
    return frames


def play_cut(scheme, keys, sender, receiver, superframes, episode=None):
    """The trial and its frames, with nothing getting from one node to another in those frames."""
    trial = trial_of(scheme, {"control.loss": 1e-9, "control.retries": 0} | keys)
    timetable = trial.timetable("evaluation")
    link = tuple(map(timetable.roster.names.index, (sender, receiver)))

    def strikes(_, src, dst, time_ns):
        return (src, dst) == link and time_ns // timetable.settings.superframe_ns in superframes

    with scripted_loss(strikes):
        return trial, play(trial, episode)
