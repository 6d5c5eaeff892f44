"""Plays one episode, and keeps all that happened in it."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest.mock import patch

from faults.losses import scripted_loss
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.routing import Routing
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.routing import ROUTINGS
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.system import Iab
from iabsim.iab.trial import IabTrial
from iabsim.iab.world.backhaul import Backhaul
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.kernel import log as logs
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.random_access import RandomAccessLinkLayer, RandomAccessMedium
from iabsim.kernel.timetable import Timetable
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.trace.records import Note
from iabsim.trace.tally import Tally

FAULTY_SUPERFRAMES = 5
VARIANTS = [(name, EVALUATION) for name in Iab.schemes] + [
    ("maddqn", TRAINING),
    ("maddqn-plus", TRAINING),
]


class Transmission(NamedTuple):
    kind: str
    sent_ns: int
    received_ns: int
    src: int
    dst: int
    code: int
    payload: bytes
    size_bytes: int
    attempt: int
    fate: int


class Relays(NamedTuple):
    """By station. As they were while data flowed."""

    parents: list[int]
    children: list[frozenset[int]]
    believed_parents: tuple[int, ...]  # in the MBS's routes
    shares: list[float]  # of each station's feed
    capacities_gbps: list[float]

    @classmethod
    def of(cls, backhaul: Backhaul) -> Relays:
        held = list(backhaul.parents), list(backhaul.children), backhaul.routes.parents
        carried = backhaul.carried
        return cls(*held, carried.share[0].tolist(), carried.capacity_gbps[0].tolist())


class Opportunity(NamedTuple):
    time_ns: int
    groups: list[list[int]]  # the terminals that picked each preamble
    rows: range  # of the transmissions that were settled with it


class Superframe(NamedTuple):
    number: int
    transmissions: list[Transmission]
    missed: dict[int, list[int]]  # by a broadcast's place in `transmissions`
    ue_cells: list[int]
    cell_shares: dict[int, dict[int, float]]
    granted_shares: dict[int, float]
    ue_gbps: list[float]
    figures: dict[str, float]
    notes: list[Note]
    beliefs: Any  # the links that each UE's agent observed in it, if it has an agent
    relays: Relays | None  # unless the backhaul is the paper's star
    opportunities: list[Opportunity]  # for random access, that anyone took


@dataclass
class Episode:
    trial: IabTrial
    network: Network
    deployment: Deployment
    timetable: Timetable
    setup: list[Superframe]
    superframes: list[Superframe]
    tally: Tally

    @property
    def is_direct(self) -> bool:
        """Whether the MBS serves the UEs itself."""
        return self.deployment.serving_role == "mbs"

    def draws(self) -> Draws:
        count = len(self.superframes)
        return ChannelDraws(self.deployment, 0, count).take(count)


def trial_of(
    scheme: str | type[Scheme], scenario: Scenario, routing: type[Routing] | None = None
) -> IabTrial:
    """`scheme` is a built-in name or a class. Without `routing`, it runs over the scenario's."""
    name = scenario.backhaul.routing
    given = {}
    if isinstance(scheme, str):
        given = scenario.scheme.get(scheme, {})
        scheme = resolve_name(Iab.schemes[scheme])
    if not routing and (reference := ROUTINGS.get(name, name)):
        routing = resolve_name(reference)
    options = scenario.routing.options
    companion = routing and Listed(name, routing, options, options_key="routing.options")
    return Iab(scenario).trial(Listed(scheme.__name__, scheme, given, companion))


def scripted_policy(levels: int) -> Any:
    """The best link, and a number of blocks that varies with the links: at times too many."""

    def policy(links: Any, scalars: Any) -> Any:
        return links.argmax(-1) * levels + (levels - 1 - links.sum(-1, dtype=int) % 3) % levels

    return policy


def _cut_to_fit(admissions: dict[int, dict], grants: dict[int, float]) -> dict[int, dict]:
    """Lasting admissions count only as far as their cell's grant goes."""
    cut = {}
    for cell, shares in admissions.items():
        claim, grant = sum(shares.values()), grants.get(cell, 0.0)
        cut[cell] = {
            ue: one * grant / claim if claim > grant else one for ue, one in shares.items()
        }
    return cut


def play(trial: IabTrial, stage: str, policy: Any = None) -> Episode:
    """Emulate one episode, and keep all that happened in it. Agents follow a policy that is
    scripted, and learn nothing."""
    timetable, network = trial.timetable(stage), trial.network(stage)
    deployment = Deployment(trial.scenarios[TRAINING], stage, trial.listed.type.serving_role)
    episode = Episode(trial, network, deployment, timetable, [], [], Tally(timetable))
    kinds = [message.kind for message in timetable.messages]
    team: Any = trial.teams.get("ue")
    if team:
        team.policy, team.learn = policy or scripted_policy(team.game.levels), lambda: None

    settled: list[Relays] = []
    note = Backhaul.note

    def note_and_keep(backhaul: Backhaul, *data_phase: Any) -> None:
        note(backhaul, *data_phase)
        settled.append(Relays.of(backhaul))

    opportunities: list[Opportunity] = []
    open_opportunity, contend = RandomAccessLinkLayer._open_opportunity, RandomAccessMedium.contend
    picks: list[list[int]] = []

    def contend_and_keep(medium: RandomAccessMedium, terminals: list[int]) -> list[list[int]]:
        picks[:] = groups = contend(medium, terminals)
        return groups

    def open_and_keep(link: RandomAccessLinkLayer, *event: Any) -> None:
        first_row = len(link.log)
        open_opportunity(link, *event)
        rows = range(first_row, len(link.log))
        opportunities.append(Opportunity(link._clock.now_ns, list(picks), rows))

    def begin_and_forget(link: RandomAccessLinkLayer, down: frozenset[int]) -> None:
        opportunities.clear()
        LinkLayer.begin_superframe(link, down)

    def observe(number: int, log: logs.SuperframeLog, figures: Any, world: Any) -> None:
        episode.tally.add(log)
        admissions = dict(world.committed.admissions)
        grants = dict(world.committed.grants.get(network.mbs_cell, {}))
        rows = zip(*map(log.column, logs.COLUMNS), strict=True)
        (episode.superframes if number >= 0 else episode.setup).append(
            Superframe(
                number,
                [Transmission(kinds[row[4]], *row) for row in rows],
                dict(log.missed),
                list(world.committed.attachments),
                _cut_to_fit(admissions, grants) if world.standing else admissions,
                grants,
                list(world.throughput_gbps),
                dict(figures),
                world.notes(),
                team.lived.links[0, number * network.is_training].copy() if team else None,
                settled[-1] if settled else None,
                list(opportunities),
            )
        )

    with (
        patch.object(Backhaul, "note", note_and_keep),
        patch.object(RandomAccessMedium, "contend", contend_and_keep),
        patch.object(RandomAccessLinkLayer, "_open_opportunity", open_and_keep),
        patch.object(RandomAccessLinkLayer, "begin_superframe", begin_and_forget),
    ):
        trial.emulate(stage, 0, observe)
    return episode


class Case(NamedTuple):
    scheme: str
    stage: str
    keys: dict[str, Any]
    faulty_superframes: int = FAULTY_SUPERFRAMES

    @property
    def superframes(self) -> int:
        return self.keys["training"]["superframes_per_episode"]

    def play(self, faulty: bool) -> Episode:
        keys = self.keys
        if not faulty:
            keys = keys | {"control": keys["control"] | {"outages": []}}
        trial = trial_of(self.scheme, Scenario.model_validate(keys))
        superframe_ns = trial.timetable(self.stage).settings.superframe_ns
        end_ns = faulty * (trial.prelude_superframes + self.faulty_superframes) * superframe_ns
        strikes, contend = LossProcess.strikes, RandomAccessMedium.contend

        def strikes_until_the_end(loss: LossProcess, src: int, dst: int, time_ns: int) -> bool:
            return time_ns < end_ns and strikes(loss, src, dst, time_ns)

        def collide_until_the_end(medium: RandomAccessMedium, terminals: list[int]) -> Any:
            groups = contend(medium, terminals)
            is_over = medium._clock.env.now >= end_ns
            return [[src] for group in groups for src in group] if is_over else groups

        with (
            scripted_loss(strikes_until_the_end),
            patch.object(RandomAccessMedium, "contend", collide_until_the_end),
        ):
            return play(trial, self.stage)
