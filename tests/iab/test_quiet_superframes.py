"""While nothing changes, rates are worked out ahead. That must change no result."""

import pytest
from support import STEADY, deployment_of, draws_of, episode_of, sized

from iabsim.iab import START
from iabsim.iab.schemes.sl import Sl
from iabsim.iab.world import carrier
from iabsim.iab.world.commitments import Commitments

WALKING = sized(6, 4) | {"mobility.model": "waypoint", "mobility.speed_m_s": 5.0}
WALKING |= {"channel.blockage": "markov", "channel.blockage_hold_ms": 5000}
RELAYS = {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0", "sbs1", "mbs"]}
BLOCKED = {"between": ["sbs0", "sbs1"], "start_superframe": 37, "superframes": 5}
CASES = {
    "star": ("a3", {"mobility.handover_interruption_ms": 20.0, "channel.interference": "busy"}),
    "outage": (
        "da",
        {"control.outages": [{"node": "sbs1", "start_superframe": 9, "superframes": 9}]},
    ),
    "switching": ("mbs-only", {"activity.mean_on_s": 9.0, "activity.mean_off_s": 1.0}),
    "relays": ("a3", RELAYS | {"backhaul.blockages": [BLOCKED]}),
    "in-band": ("da", RELAYS | {"backhaul.band": "in-band"}),
    "rerouting": ("a3", {"backhaul.routing": "widest-path", "backhaul.blocked_fraction": 0.1}),
    "traffic": ("a3", {"traffic.model": "files"}),
}


@pytest.mark.parametrize(("scheme", "keys"), CASES.values(), ids=CASES)
def test_working_ahead_gives_what_each_superframe_alone_does(scheme, keys, monkeypatch):
    monkeypatch.setattr("iabsim.iab.world.channel.STRETCH_SUPERFRAMES", 30)
    agree, agreements = carrier.agree, []
    monkeypatch.setattr(carrier, "agree", lambda *facts: agreements.append(1) or agree(*facts))
    ahead = episode_of(scheme, WALKING | keys, 80).superframes
    assert len(agreements) < 60
    monkeypatch.setattr(Commitments, "__eq__", lambda self, other: False)
    alone = episode_of(scheme, WALKING | keys, 80).superframes
    for one, other in zip(ahead, alone, strict=True):
        assert one.ue_gbps == pytest.approx(other.ue_gbps, rel=1e-12)
        assert one.figures == pytest.approx(other.figures, rel=1e-12)
        assert one.notes == other.notes


def test_a_commitment_made_after_the_data_phase_is_news_in_the_next_superframe():
    deployment, committed = deployment_of(sized(1, 1) | STEADY), Commitments(1)
    draws, carrying = draws_of(deployment, 2), carrier.Carrier(deployment)
    committed.admissions, committed.grants = {0: {0: 1.0}}, {1: {0: 1.0}}
    setting = carrier.Setting(committed, frozenset(), set(), None, None)
    _, _, by_ue_gbps, _ = carrying.carry(draws, 0, setting)
    assert by_ue_gbps == [0]
    committed.attachments[0] = 0
    _, _, by_ue_gbps, _ = carrying.carry(draws, 1, setting)
    assert by_ue_gbps[0] > 1


def test_an_sbs_is_given_just_the_links_that_differ_from_what_it_measured_last(monkeypatch):
    monkeypatch.setattr("iabsim.iab.world.channel.STRETCH_SUPERFRAMES", 4)
    counts = []

    class Comparing(Sl):
        def sbs(self, sbs):
            before = bytes(self.network.ue_count)
            while True:
                yield sbs.until(START)
                now = sbs.link_states()
                assert sbs.changed_links() == [ue for ue, s in enumerate(now) if s != before[ue]]
                counts.append(len(sbs.changed_links()))
                before = now

    episode_of(Comparing, sized(6, 3) | {"activity.mean_on_s": 1, "activity.mean_off_s": 0.3}, 14)
    assert len(counts) == 3 * 14
    assert len(set(counts)) > 2
