"""The UE of Section IV-C. The line numbers are those of Algorithm 1."""

from collections.abc import Sequence

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Ue
from iabsim.iab.schemes.maddqn.agent import BETA, EPISODE, OWN_GBPS, TOTAL_GBPS, Outcome, UeAgent
from iabsim.iab.schemes.maddqn.game import reward_gbps
from iabsim.iab.schemes.maddqn.link_states import Listener
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.kernel.emulator import Program
from iabsim.kernel.encoding import new_tuple
from iabsim.kernel.timetable import DATA
from iabsim.system.agent import Transition


def run_ue(ue: Ue, agent: UeAgent, network: Network, options: PaperOptions) -> Program:
    """One episode."""
    is_training, listener = network.is_training, Listener(ue, network, options.link_states)
    is_controlled, own_reward = is_training and not agent.explores_alone, agent.own_reward
    told = [0.0, 0.0, 0.0, *agent.fingerprint]  # line 4: beta, R, R_i, the episode and epsilon
    has_donors = len(network.relaying.donors) > 1  # each then has a beta of its own
    thinks_with_others, update_links = agent.thinks_with_others, listener.update
    until, pause, send, collect = ue.until, ue.pause, ue.send, ue.collect
    collect_shared = ue.collect_shared
    infers_outages, links = listener.infers_outages, listener.links
    if hears_of_queue := options.reports_buffers(network):
        agent.queue = (0.0, 0.0)
    step = None  # the last superframe's observation, action, reward and mode
    for _ in range(network.superframes):
        # Observe (line 7): the link states, and in training, what the controller has decided.
        yield until("relay" if is_controlled else "observe")
        update_links()
        explores, assigned = _hear_controller(ue, told) if is_controlled else (False, None)
        observation = agent.take_in(ue, links, told)

        # Remember (lines 13 and 14): this observation completes the last superframe's step.
        if step:
            agent.remember(new_tuple(Transition, (*step, observation)))

        # Choose (line 8), and ask that SBS for access and backhaul blocks.
        if thinks_with_others:
            yield pause()
        sbs, blocks = action = assigned or agent.choose(observation)
        acts = assigned or not explores  # with its assignment lost, it keeps quiet
        if asks := acts and sbs not in listener.down:
            send(sbs, m.ACCESS_REQUEST, blocks)
        yield until("grant")
        accepted = collect(m.ACCESS_ACCEPT)
        rejected = () if accepted else collect(m.ACCESS_REJECT)
        if accepted:
            ue.attach(sbs)
        beta = None
        for use in (
            collect_shared(m.DONORS_FEEDBACK) if has_donors else collect(m.ALLOCATION_FEEDBACK)
        ):
            told[BETA] = beta = use.betas[use.places[sbs]] if has_donors else use.beta

        # Receive data, and report the throughput through the SBS.
        yield until(DATA)
        told[OWN_GBPS] = own_gbps = ue.throughput_gbps()
        if accepted:
            send(sbs, m.THROUGHPUT_REPORT, own_gbps)

        # Hear the total, and work out the reward (line 10). One that cannot be known is left out.
        yield until("feedback")
        total_gbps = reward = None
        queue: Sequence[float] = ()
        if hears_of_queue:
            for report in collect(m.BUFFER_REPORT):
                agent.queue = queue = report.queue_mb, report.wait_ms
        for feedback in collect(m.THROUGHPUT_FEEDBACK):
            if feedback.complete:
                told[TOTAL_GBPS] = total_gbps = feedback.total_gbps
        if infers_outages:
            notices = collect_shared(m.SILENT_CELLS)
            is_unanswered = not (accepted or rejected) and asks and ue.is_on
            if notices or is_unanswered or listener.silent:
                listener.note_silence(notices, sbs if is_unanswered else None)
        if not is_training:
            continue
        reason = rejected[-1].reason if rejected else None
        if accepted and total_gbps is not None and explores is not None:
            reward = reward_gbps(True, own_gbps, total_gbps, network.ue_count, options.selfishness)
        elif reason == m.Reason.OVERLOADED and explores is not None:
            reward = 0.0
        if own_reward and acts and ue.is_on:
            heard = (bool(accepted), reason, own_gbps, total_gbps, beta, reward, ue.delays_ms())
            reward = own_reward(ue, Outcome(sbs, blocks, *heard, *queue))
        step = None if reward is None else (observation, action, reward, bool(explores))

    # Learn (lines 17 to 22). The last observation has the links as they were last reported.
    if is_training:
        observation = agent.take_in(ue, links, told)
        if step:
            agent.remember(Transition(*step, observation))
        agent.learn()


def _hear_controller(ue: Ue, told: list[float]) -> tuple[bool | None, tuple[int, int] | None]:
    """Whether this superframe explores (None if the UE cannot tell), and the assigned action."""
    explores = None
    for mode in ue.collect(m.MODE):
        explores, told[EPISODE:] = mode.explore, (mode.episode, mode.epsilon)
    if explores is not False:
        for assignment in ue.collect(m.ASSIGNMENT) or ue.collect(m.DIRECT_ASSIGNMENT):
            return True, (assignment.sbs, assignment.blocks)
    return explores, None
