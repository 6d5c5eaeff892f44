"""The UE of Section IV-C."""

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Ue
from iabsim.iab.nodes.rules import reward_gbps
from iabsim.iab.schemes.maddqn.agent import BETA, EPISODE, EPSILON, OWN_GBPS, TOTAL_GBPS, Agent
from iabsim.iab.schemes.maddqn.link_states import Listener
from iabsim.iab.world.deployment import Network
from iabsim.kernel.node import Program
from iabsim.kernel.timetable import DATA
from iabsim.system.contract import TRAINING


def run_ue(ue: Ue, agent: Agent, network: Network) -> Program:
    is_training, selfishness = network.stage == TRAINING, network.scenario.training.selfishness
    seen = agent.scalars
    listener = Listener(ue, agent.links, network)
    while True:
        # Learn the link states, and in training, whether the controller has chosen for us.
        yield ue.until("relay" if is_training else "observe")
        listener.update()
        explores, assigned = _hear_controller(ue, agent) if is_training else (False, None)
        if thinking := agent.observe():
            yield thinking

        # Ask the chosen SBS for access and backhaul blocks.
        sbs, blocks = assigned or agent.choose()
        if asks := (assigned or not explores) and sbs not in listener.down:
            ue.send(sbs, m.ACCESS_REQUEST, blocks)
        yield ue.until("grant")
        accepted = ue.collect(m.ACCESS_ACCEPT)
        rejected = () if accepted else ue.collect(m.ACCESS_REJECT)
        if accepted:
            ue.attach(sbs)
        for _, beta in ue.collect(m.ALLOCATION_FEEDBACK):
            seen[BETA] = beta

        # Receive data, and report the throughput through the SBS.
        yield ue.until(DATA)
        seen[OWN_GBPS] = own_gbps = ue.throughput_gbps()
        if accepted:
            ue.send(sbs, m.THROUGHPUT_REPORT, own_gbps)

        # Hear the total, and work out the reward. One that cannot be known is not learned.
        yield ue.until("feedback")
        total_gbps = None
        for _, reported_gbps, complete in ue.collect(m.THROUGHPUT_FEEDBACK):
            if complete:
                seen[TOTAL_GBPS] = total_gbps = reported_gbps
        is_unanswered = not (accepted or rejected) and asks and ue.is_on
        listener.note_silence(sbs if is_unanswered else None)
        if not is_training or explores is None:
            continue
        if accepted and total_gbps is not None:
            reward = reward_gbps(True, own_gbps, total_gbps, network.ue_count, selfishness)
            agent.remember(sbs, blocks, reward, explores)
        elif any(why == m.Reason.OVERLOADED for _, why in rejected):
            agent.remember(sbs, blocks, 0.0, explores)


def _hear_controller(ue: Ue, agent: Agent) -> tuple[bool | None, tuple[int, int] | None]:
    """Whether this superframe explores (None if the UE cannot tell), and the assigned action."""
    explores = None
    for _, explore, episode, epsilon in ue.collect(m.MODE):
        explores, agent.scalars[EPISODE], agent.scalars[EPSILON] = explore, episode, epsilon
    if explores is not False:
        for _, sbs, blocks in ue.collect(m.ASSIGNMENT) or ue.collect(m.DIRECT_ASSIGNMENT):
            return True, (sbs, blocks)
    return explores, None
