"""Networks whose backhaul links are given one by one, for the tests of the routings."""

from unittest.mock import patch

import msgpack
import numpy as np
from fault_simulation import play, trial_of
from faults import graphs
from support import STEADY

import iabsim
from iabsim.iab.world.mesh import Mesh
from iabsim.system.stages import EVALUATION

NO_LINK_DB = -60
MBS_EXTRA_DB = 10  # its power over an SBS's
# sbs2 has two ways up, and sbs3 depends on it.
DIAMOND = {"mbs sbs0": 30, "mbs sbs1": 25, "sbs0 sbs2": 20, "sbs1 sbs2": 15, "sbs2 sbs3": 12}


def routed(links_db, routing, superframes, keys=None, scheme="sl"):
    """UE j stands beside SBS j. `routing` is a name or a class. Links with the MBS are given as the
    SBS receives them, and one that is not given is far too weak to use."""
    count = 1 + max(int(name[3:]) for ends in links_db for name in ends.split() if name != "mbs")
    angles = 2 * np.pi * np.arange(count) / count
    places_m = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    snr_db = np.full((count + 1, count + 1), float(NO_LINK_DB))
    for ends, level_db in links_db.items():
        one, other = (count if name == "mbs" else int(name[3:]) for name in ends.split())
        snr_db[one, other] = snr_db[other, one] = level_db
    snr_db[count] -= MBS_EXTRA_DB
    np.fill_diagonal(snr_db, -np.inf)

    def with_these_links(mesh, *arguments, build=Mesh.__init__):
        build(mesh, *arguments)
        mesh.snr = 10 ** (snr_db / 10)

    is_named = isinstance(routing, str)
    given = {
        "topology.sbs": places_m.tolist(),
        "topology.ues": (1.05 * places_m).tolist(),
        "backhaul.routing": routing if is_named else "best-snr",
        "evaluation.superframes": superframes,
    }
    scenario = iabsim.load({}, STEADY | given | (keys or {})).scenario
    with patch.object(Mesh, "__init__", with_these_links):
        episode = play(trial_of(scheme, scenario, None if is_named else routing), EVALUATION)
        episode.deployment.mesh  # noqa: B018 (it is built on first use)
    return episode


def blocked(*links, at=3, superframes=1000, loss_db=50.0):
    spell = {"start_superframe": at, "superframes": superframes}
    blockages = [{"between": ends.split(), **spell} for ends in links]
    return {"backhaul.blockages": blockages, "backhaul.blockage_loss_db": loss_db}


def down(node, at=3, superframes=1000):
    return {"control.outages": [{"node": node, "start_superframe": at, "superframes": superframes}]}


def signaling(episode, first=0):
    """The routing's transmissions from a superframe on, each as "sender>receiver kind fields"."""
    names, found = [*episode.timetable.roster.names, "all"], {}
    for frame in episode.setup + episode.superframes:
        for sent in frame.transmissions:
            if frame.number >= first and episode.timetable.messages[sent.code].sender == "station":
                fields = " ".join(map(str, msgpack.unpackb(sent.payload)[1:]))
                line = f"{names[sent.src]}>{names[sent.dst]} {sent.kind} {fields}"
                found.setdefault(frame.number, []).append(line)
    return found


def tree(episode, superframe=-1):
    """Each SBS's parent, or "-" where the two ends hold no link."""
    names = [*episode.deployment.stations.names, "-"]
    held = graphs.held_parents(episode, episode.draws(), superframe)
    return " ".join(names[parent] for parent in held[:-1])


def unserved(episode):
    """The superframes in which some SBS has no path over usable links."""
    draws, stations = episode.draws(), episode.deployment.mbs + 1
    numbers = range(len(episode.superframes))
    return [now for now in numbers if len(graphs.well_fed(episode, draws, now)) < stations]


def excuse(episode, superframe, ue):
    """What the trace says of a UE that got nothing."""
    address = episode.deployment.ue_addresses[ue]
    (note,) = [note for note in episode.superframes[superframe].notes if note.address == address]
    return note.text
