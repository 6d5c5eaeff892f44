"""The time that a window keeps for random access, and how windows shrink if there is too little."""

from typing import NamedTuple

from iabsim.kernel.settings import RARE, ChannelSettings

PREAMBLES_PER_SENDER = 2  # over which the automatic backoff spreads a window's load
USUAL_SETUP_SHARE, MOST_SETUP_SHARE = 0.5, 0.9  # of a superframe


class Contention(NamedTuple):
    """What terminals meet in one window, if all of its load is ready at once."""

    backoff_ns: int  # the longest
    retry_chances: list[float]  # as in ChannelSettings, but with collisions


def contention_of(senders: float, settings: ChannelSettings) -> Contention:
    assert settings.random_access
    preambles, opportunity_ns, backoff_ns = settings.random_access
    if backoff_ns is None:
        backoff_ns = round(PREAMBLES_PER_SENDER * senders / preambles * opportunity_ns)
    chances, lacking, choices, rivals = [], 1.0, float(preambles), max(senders - 1, 0)
    for _ in range(settings.retries):
        lacking *= 1 - (1 - 1 / choices) ** rivals * (1 - settings.loss)
        if lacking <= RARE:
            break
        chances.append(lacking)
        choices = preambles * max(backoff_ns / opportunity_ns, 1)
        rivals = max(senders * lacking - 1, min(rivals, 1))  # the one that it met tries again too
    return Contention(backoff_ns, chances)


class Need(NamedTuple):
    """How much time one window needs."""

    least_ns: int  # in which a single message could get through
    once_ns: int  # for all of its load, if none collided
    wanted_ns: int
    is_further_round: bool  # an earlier window carries the same kinds of message


def fitted_ns(needs: list[Need], setup_windows: int, superframe_ns: int) -> list[int]:
    """The windows' lengths. The first `setup_windows` keep data waiting, so they have a limit of
    their own: retries may not take them past the usual share."""
    setup = needs[:setup_windows]
    room_ns = max(USUAL_SETUP_SHARE * superframe_ns, sum(need.once_ns for need in setup))
    lengths_ns = _shrunk_ns(setup, int(min(room_ns, MOST_SETUP_SHARE * superframe_ns)))
    setup = [need._replace(wanted_ns=ns) for need, ns in zip(setup, lengths_ns, strict=True)]
    return _shrunk_ns(setup + needs[setup_windows:], superframe_ns - 1)


def _shrunk_ns(needs: list[Need], room_ns: int) -> list[int]:
    """The time for collisions is cut before that for first attempts. Of each, further rounds lose
    theirs first, from the last. Then the longest windows are cut, so that a short one, such as a
    single broadcast's, stays whole."""
    lengths_ns = [min(need.once_ns, need.wanted_ns) for need in needs]
    if sum(lengths_ns) > room_ns:
        lengths_ns = [0 if need.is_further_round else need.least_ns for need in needs]
    room_ns = max(room_ns - sum(lengths_ns), 0)
    extras = [(need.wanted_ns - lengths_ns[place], place) for place, need in enumerate(needs)]
    first_rounds = sorted(extra for extra in extras if not needs[extra[1]].is_further_round)
    further_rounds = [extra for extra in extras if needs[extra[1]].is_further_round]
    for turn, (extra_ns, place) in enumerate(first_rounds + further_rounds):
        given_ns = min(extra_ns, room_ns // max(len(first_rounds) - turn, 1))
        lengths_ns[place] += given_ns
        room_ns -= given_ns
    return lengths_ns
