"""Small networks, single episodes, and chosen losses, for the tests of the IAB core."""

import msgpack
import numpy as np
from fault_simulation import play, trial_of
from faults.losses import scripted_loss

import iabsim
from iabsim.iab.nodes.network import Network
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.log import EVERYONE
from iabsim.system.stages import EVALUATION, TRAINING

STEADY = {"channel.blockage": "off", "channel.shadowing": "off"}
# The loss process is consulted, so `dropping` can choose its victims, and nothing is repeated.
FRAGILE = {"control.loss": 1e-9, "control.retries": 0}
# The price for maddqn, and for maddqn-plus the network with an output for each SBS.
PRICED = {"training.network": "factored", "training.block_price": True}


def deployment_of(keys, stage=EVALUATION):
    """`keys` are dotted, as in `--set`."""
    return Deployment(iabsim.load({}, keys).scenario, stage)


def network_of(keys, stage=EVALUATION):
    return Network.of(deployment_of(keys, stage))


def team_of(scheme, keys):
    """The UEs' DDQNs, untrained."""
    return trial_of(scheme, iabsim.load({}, keys).scenario).teams["ue"]


def teach_team(team, lived, episode):
    """Have every UE learn from this experience, and return the mean squared TD error."""
    agents = team.agents(TRAINING, episode)
    team.lived = lived
    for agent in agents:
        agent.learn()
    return team.finish_training()["td_error"]


def sized(ues, sbs, radius_m=100.0, seed=1):
    return {"topology.ues": ues, "topology.sbs": sbs, "topology.radius_m": radius_m, "seed": seed}


def draws_of(deployment, superframes, direct=False):
    """With `direct`, of the links to the MBS."""
    if direct:
        deployment = Deployment(deployment.scenario, deployment.stage, "mbs")
    return ChannelDraws(deployment, 0, superframes).take(superframes)


def episode_of(scheme, keys, superframes, stage=EVALUATION, policy=None):
    """`scheme` is a built-in name or a class. One that learns plays a scripted policy."""
    lengths = dict.fromkeys(
        ["training.superframes_per_episode", "evaluation.superframes"], superframes
    )
    return play(trial_of(scheme, iabsim.load({}, keys | lengths).scenario), stage, policy)


def scoring_policy(links, scalars):
    """For maddqn-plus. It picks among the heard candidates and sitting out, and whether to yield,
    by every feature that a broadcast sets."""
    candidates = links.reshape(*links.shape[:2], 4, 6).astype(int)
    heard, mix = (candidates[..., 0] > 0).sum(-1), (candidates // 16).sum((-2, -1))
    option = mix // 2 % (heard + 1)
    return np.where(option == heard, 8, 2 * option + mix % 2)


def lived(episode):
    """What the UEs' agents observed, did and earned in a training episode."""
    return episode.trial.teams["ue"].lived


def throughputs_gbps(episode):
    return [frame.figures["throughput_gbps"] for frame in episode.superframes]


def transcript(episode, superframe=0):
    """Each transmission as (sender, receiver, kind, *fields)."""
    names = [*episode.timetable.roster.names, "all"]
    return [
        (names[sent.src], names[sent.dst], sent.kind, *msgpack.unpackb(sent.payload)[1:])
        for sent in episode.superframes[superframe].transmissions
    ]


def dropping(run, *victims):
    """`run()` with only these receptions lost, each (superframe, sender, receiver, kind).

    Give them in the order in which they are sent. Naming one twice also drops its repeat.
    """
    dropped = set()
    with scripted_loss(lambda _, *reception: reception in dropped):
        for superframe, sender, receiver, kind in victims:
            episode = run()
            src, dst = map(episode.timetable.roster.names.index, (sender, receiver))
            start_ns = (len(episode.setup) + superframe) * episode.timetable.settings.superframe_ns
            receptions = [
                (src, dst, start_ns + sent.sent_ns)
                for sent in episode.superframes[superframe].transmissions
                if (sent.src, sent.kind) == (src, kind) and sent.dst in (dst, EVERYONE)
            ]
            dropped.add(next(reception for reception in receptions if reception not in dropped))
        return run()
