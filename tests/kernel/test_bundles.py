"""Random programs must meet the same channel whether their messages go in bulk or one by one."""

from itertools import product
from random import Random

import pytest
from kernel.radio import no_radio

from iabsim.errors import UsageError
from iabsim.kernel import channel, medium
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.log import COLUMNS, LATE
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.runs import BundledRun
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable
from iabsim.trace.tally import Tally

HUBS, LEAVES = 3, 9
ROSTER = Roster(Role("hub", HUBS), Role("leaf", LEAVES, terminal=True))
LEVEL = Message("level", "hub", "leaf", "", level=int)
OTHER = Message("other", "hub", "leaf", "", level=int)
FLAG = Message("flag", "hub", "leaf", "", is_set=bool)
CALL = Broadcast("call", "hub", "leaf", "")
ANSWER = Message("answer", "leaf", "hub", "", level=int)
DOWNLINK = (LEVEL, OTHER, FLAG, CALL)


def emulator_of(**settings):
    loads = LEVEL.load(14, 1), OTHER.load(1, 1), FLAG.load(1, True), CALL.load(1)
    phases = [Phase("one", *loads), Phase("two", *loads, ANSWER.load(30, 1)), Phase(DATA)]
    usual = {"rate_mbps": 8, "latency_ns": 45_000, "header_bytes": 12}
    return Emulator(Timetable(phases, ROSTER, ChannelSettings(10**8, **usual | settings)), 5)


def play(leaves_do, **settings):
    """Each superframe's log, the overhead, and all that the programs learnt, in order."""
    emulator, logs, learnt = emulator_of(**settings), [], []
    news = emulator.add_news([window.phase for window in emulator.timetable.windows], list, True)

    def hub(node, random):
        while True:
            for phase in (START, "one"):
                yield node.until(phase)
                learnt.append((node.unconfirmed(LEVEL), node.collect(ANSWER)))
                message = random.choices(DOWNLINK, [8, 4, 1, 1])[0]
                top = 2 if message is FLAG else random.choices([3, 128, 256], [8, 1, 1])[0]
                values = bytes(random.randrange(top) for _ in range(LEAVES))
                receivers = random.choices(range(LEAVES), k=random.randrange(LEAVES))
                if message is CALL:
                    node.broadcast(CALL)
                else:
                    node.send_each(message, receivers, values)
                receivers.clear()

    def leaf(node, random):
        def answer(hub, level):
            learnt.append((node.index, hub, level))
            for _ in range(1 + level % 3 * 2):  # enough for a run, in the middle of a phase
                node.send(hub, ANSWER, level)

        while True:
            if leaves_do == "serve":
                yield node.until(random.choice([START, "one"]))
                if random.random() < 0.5:
                    yield node.pause()  # it begins to listen once the messages are on their way
                yield from node.serve(random.choice([LEVEL, OTHER]), "two", answer)
            else:
                yield news.wait(node.address, None) if leaves_do == "sleep" else node.until("two")
            learnt.append((node.index, *map(node.collect, DOWNLINK)))

    programs = [hub(Node(emulator, "hub", index), Random(index)) for index in range(HUBS)]
    programs += [leaf(Node(emulator, "leaf", index), Random(0)) for index in range(LEAVES)]
    radio = no_radio(ROSTER, [[], [], ["leaf2"], ["hub1"]])
    emulator.start(programs, radio, range(60), lambda _, log: logs.append(log))
    emulator.run()
    tally = Tally(emulator.timetable)
    for log in logs:
        tally.add(log)
    return logs, (tally.transmissions, tally.flush(), tally.report()), learnt


# Every transmission takes a nanosecond, so that many things happen at the same instant.
COINCIDING = {"rate_mbps": 8e5, "header_bytes": 150, "latency_ns": 4, "loss": 0.4, "retries": 3}
CHANNELS = [
    {},
    {"rate_mbps": 7},
    {"loss": 0.2},
    {"loss": 0.2, "retries": 2},
    {"loss": 0.2, "retries": 2, "latency_ns": 0},
    {"loss": 0.2, "retries": 2, "burst_ns": 10**5},
    {"loss": 0.2, "retries": 2, "explicit_acks": True},
    {"explicit_acks": True},
    COINCIDING,
    COINCIDING | {"explicit_acks": True},
]


@pytest.mark.parametrize(
    ("leaves_do", "settings"), list(product(["collect", "serve", "sleep"], CHANNELS)), ids=str
)
def test_bundles_change_nothing(monkeypatch, leaves_do, settings):
    logs, overhead, learnt = play(leaves_do, **settings)
    assert any(isinstance(part, BundledRun) for log in logs for part in log.parts)
    assert settings or any(LATE in log.column("fate") for log in logs)

    monkeypatch.setattr(channel, "BulkLinkLayer", LinkLayer)
    monkeypatch.setattr(medium, "LossesDrawnAhead", lambda loss, draw: LossProcess(loss, 0, draw))
    plain_logs, plain_overhead, plain_learnt = play(leaves_do, **settings)
    for log, plain in zip(logs, plain_logs, strict=True):
        assert [*map(log.column, COLUMNS)] == [*map(plain.column, COLUMNS)]
    assert repr(learnt) == repr(plain_learnt)  # where True and 1 differ
    assert overhead == plain_overhead


@pytest.mark.parametrize(
    ("message", "receivers", "complaint"),
    [(LEVEL, [0, -1], "wrong call"), (LEVEL, [-2], "no receiver -2"), (ANSWER, [0], "sent by")],
)
def test_a_wrong_bundle_is_refused(message, receivers, complaint):
    with pytest.raises(UsageError, match=complaint):
        Node(emulator_of(), "hub", 0).send_each(message, receivers, bytes(LEAVES))
