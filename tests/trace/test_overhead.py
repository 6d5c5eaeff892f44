import csv
import io
import json

import numpy as np
import pytest

import iabsim
from iabsim.trace.overhead import MEASURES

EPISODES, EPISODE_SUPERFRAMES, SUPERFRAMES, HEADER_BYTES, RATE_MBPS = 2, 13, 43, 12, 20
STAGES = [("maddqn", "evaluation"), ("maddqn", "training"), ("da", "setup"), ("hl", "evaluation")]
OVERRIDES = {
    "schemes": ["maddqn", "hl", "da"],
    "training.episodes": EPISODES,
    "training.superframes_per_episode": EPISODE_SUPERFRAMES,
    "training.updates_per_episode": 1,
    "evaluation.superframes": SUPERFRAMES,
    "trace.record": "all",
    "trace.every_episodes": 1,
}
CHANNELS = {
    "clean": {},
    "half": {"control.loss": 0.5, "control.ack": "explicit"},
    "dead": {"control.loss": 1.0},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overhead")
    return {
        name: iabsim.run("tiny", OVERRIDES | channel, out=folder / name)
        for name, channel in CHANNELS.items()
    }


def measures_of(line):
    size, is_ack = line["bytes"], line["kind"] == "ack"
    is_first = not is_ack and line["attempt"] == 0
    return {
        "messages": 1,
        "bytes": size,
        "payload_bytes": size - HEADER_BYTES if is_first else 0,
        "header_bytes": HEADER_BYTES if is_first else 0,
        "ack_bytes": size if is_ack else 0,
        "retransmission_bytes": size if line["attempt"] else 0,
        "airtime_ms": size * 8 / RATE_MBPS / 1000,
        "lost": line["outcome"] == "lost",
        "late": line["outcome"] == "late",
        "duplicates": "duplicate" in (line["reason"] or ""),
        "collided": line["outcome"] == "collided",
    }


def group_of(line, by):
    if by != "link":
        return line[{"kind": "kind", "node": "src"}[by]]
    if line["src"].startswith("ue"):
        return "uplink"
    # Every broadcast of these schemes has UEs among its receivers, but for the backhaul's.
    reaches_ues = line["dst"].startswith(("ue", "all")) and "backhaul" not in line["kind"]
    return "downlink" if reaches_ues else "sbs-mbs"


def by_superframe(lines, superframes):
    sums = {name: np.zeros(superframes) for name in MEASURES}
    for line in lines:
        for name, value in measures_of(line).items():
            sums[name][line["superframe"]] += value
    return sums


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize(("scheme", "stage"), STAGES)
def test_the_trace_adds_up_to_the_overhead(cli, lines_of, runs, channel, scheme, stage):
    run = runs[channel]
    arguments = (run.path, "--scheme", scheme, "--stage", stage)
    lines = lines_of(*arguments)
    assert [line["id"] for line in lines] == list(range(len(lines))) != []
    superframes = run.open_trace(scheme, stage).last_superframe + 1
    lengths = {"evaluation": SUPERFRAMES, "training": EPISODES * EPISODE_SUPERFRAMES}
    assert superframes == lengths.get(stage, superframes)

    def overhead(by):
        return json.loads(cli("overhead", *arguments, "--by", by, "--format=json").stdout)

    rows = overhead("superframe")
    assert [row["superframe"] for row in rows] == list(range(superframes))
    for name, values in by_superframe(lines, superframes).items():
        assert [row[name] for row in rows] == pytest.approx(values, rel=1e-9)
    for by in ("kind", "node", "link"):
        rows = overhead(by)
        assert sum(row["bytes_total"] for row in rows[:-1]) == sum(x["bytes"] for x in lines)
        for row in rows:
            label, expected = row.pop(by), {}
            group = [line for line in lines if label in ("total", group_of(line, by))]
            for name, values in by_superframe(group, superframes).items():
                expected[f"{name}_mean"], expected[f"{name}_total"] = values.mean(), values.sum()
                expected[f"{name}_p95"] = np.percentile(values, 95, method="inverted_cdf")
                expected[f"{name}_max"] = values.max()
            for statistic in ("mean", "p95", "max"):
                expected[f"airtime_fraction_{statistic}"] = row[f"airtime_ms_{statistic}"] / 100
            assert row == pytest.approx(expected, rel=1e-9)

    figure, expected_bytes = {
        "evaluation": ("control_bytes", sum(x["bytes"] for x in lines) / superframes),
        "training": ("training_control_bytes", sum(x["bytes"] for x in lines) / superframes),
        "setup": ("setup_control_bytes", sum(x["bytes"] for x in lines)),
    }[stage]
    assert run.summary["schemes"][scheme][figure] == pytest.approx(expected_bytes)


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("by", ["kind", "node", "link", "superframe"])
def test_every_format_gives_the_same_figures(cli, runs, channel, by):
    table, as_csv, as_json = (
        cli("overhead", runs[channel].path, "--by", by, "--format", name).stdout
        for name in ("table", "csv", "json")
    )
    rows = json.loads(as_json)
    texts = [{name: str(value) for name, value in row.items()} for row in rows]
    assert list(csv.DictReader(io.StringIO(as_csv))) == texts
    if by == "superframe":
        columns = ["messages", "bytes", "payload_bytes", "header_bytes", "ack_bytes"]
    else:
        totals, statistics = ("messages", "bytes", "airtime_ms"), ("mean", "p95", "max")
        columns = [f"{name}_{statistic}" for name in totals for statistic in statistics]
        columns += [f"{part}_bytes_mean" for part in ("payload", "header", "ack", "retransmission")]
    for row, printed in zip(rows, table.split("-\n")[1].splitlines(), strict=True):
        name, *cells = printed.split()
        assert name == str(row[by])
        for column, cell in zip(columns, cells[: len(columns)], strict=True):
            last_digit = 10 ** -len(cell.partition(".")[2])
            assert float(cell) == pytest.approx(row[column], abs=0.51 * last_digit)


def test_overhead_is_the_same_with_tracing_off(cli, runs, tmp_path):
    overrides = OVERRIDES | CHANNELS["half"] | {"trace.record": "off"}
    untraced = iabsim.run("tiny", overrides, out=tmp_path / "run")
    assert list(untraced.path.rglob("*trace*")) == []
    for scheme, stage in STAGES:
        for by in ("kind", "node", "link", "superframe"):
            assert untraced.overhead(scheme, stage, by) == runs["half"].overhead(scheme, stage, by)
    assert cli("overhead", untraced.path).stdout == cli("overhead", runs["half"].path).stdout != ""
    assert "--set trace.record=evaluation" in cli("trace", untraced.path).stderr


@pytest.mark.parametrize(("stage", "cause"), [("training", "not learn"), ("setup", "no one-time")])
def test_a_stage_that_a_scheme_lacks_is_explained(cli, runs, stage, cause):
    done = cli("overhead", runs["clean"].path, "--scheme=hl", "--stage", stage)
    assert (done.returncode, cause in done.stderr) == (2, True)
