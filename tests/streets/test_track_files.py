import numpy as np
import pytest

import iabsim
from iabsim.places import markup, source

MBS = {"topology.mbs_latitude_deg": 48.0, "topology.mbs_longitude_deg": 11.0}
EAST = [[[0, 10, 0], [2, 20, 0]]]
NORTH = [[[0, 0, 0], [10, 0, 11.119]]]  # at 48 degrees, a degree of latitude is 111,190 m


@pytest.fixture
def read(tmp_path):
    def load(content, keys=None, **mobility):
        path = tmp_path / "tracks.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        mobility |= {"model": "tracks", "tracks": str(path)}
        return iabsim.load({"mobility": mobility}, keys)

    return load


def fcd(*steps):
    body = "".join(f'<timestep time="{time}">{nodes}</timestep>\n' for time, nodes in steps)
    return f'<?xml version="1.0"?>\n<!-- <sumoConfiguration/> -->\n<fcd-export>{body}</fcd-export>'


def car(x, y=0, kind="vehicle"):
    return f'<{kind} id="0" x="{x}" y="{y}" speed="5.00"/>'


def gpx(*tracks, more=""):
    body = "".join(f"<trk><name>Walk</name><trkseg>{points}</trkseg></trk>" for points in tracks)
    opening = '<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2020-01-01T00:00:00Z'
    return f"{opening}</time></metadata>{more}{body}</gpx>"


def fix(latitude, second):
    time = "" if second is None else f"<time>\n2031-03-01T08:00:{second:02}Z</time>"
    return f'<trkpt lat="{latitude}" lon="11"><ele>500</ele>{time}</trkpt>\n'


NS2 = "$node_(0) set X_ 10.0\n$node_(0) set Y_ 0.0\n$node_(0) set Z_ 0.0\n"


def order(time, x, y, speed, node=0):
    return f'$ns_ at {time} "$node_({node}) setdest {x} {y} {speed}"\n'


@pytest.mark.parametrize(
    ("content", "mobility"),
    [
        (fcd(("0.00", ""), ("1.00", car(10)), ("3.00", car(20))), {}),
        (fcd(("00:00:01", car(10, kind="person")), ("00:00:03", car(20, kind="person"))), {}),
        (
            "timestep_time;vehicle_id;vehicle_x;vehicle_y\n0.00;;;\n1.00;v;10.00;0\n3.00;v;20.00;0",
            {},
        ),
        ("sep=;\nTimestep Time;Person ID;Person X;Person Y\n1,0;v;10,0;0\n3,0;v;20,0;0", {}),
        ("time;id;x;y\n1.000;v;10.000;0\n3.000;v;20.00;0", {}),
        ("# nodes: 1\n" + NS2 + "$god_ set-dist 0 1 2\n" + order(0.0, 20.0, 0.0, 5.0), {}),
        ((order(0, 20, 0, 5) + NS2).replace("\n", "\r\n"), {}),
        ("ue,timestamp,x,y\na,1930000000000,10,0\na,1930000002000,20,0", {}),
        ("ue,timestamp,x,y\na,1930000000000000000,10,0\na,1930000002000000000,20,0", {}),
        ("Device ID,Time (ms),x,y\na,500,10,0\na,2500,20,0", {}),
        ("ue,device,t,x,y\na,phone,0,10,0\na,watch,2,20,0", {}),
        ("t,x,y\n500,10,0\n2500,20,0", {"time_unit": "ms"}),
        ("t,x,y\n45429.5,10,0\n45429.50002314815,20,0", {"time_unit": "days"}),
        ("time,x,y\n2024/05/17 09:30:00 UTC,10,0\n2024/05/17 09:30:02 UTC,20,0", {}),
        (
            "date;time;x;y\n01.02.2024;23:59:59;10;0\n02.02.2024;00:00:01;20;0",
            {"time_format": "%d.%m.%Y %H:%M:%S"},
        ),
        (
            "who,x,y,Zeit,X_GRID,Y_GRID\na,1,1,0,10,0\na,1,1,2,20,0",
            {"tracks_columns": {"ue": "who", "time": "zeit", "x": "X_GRID", "y": "Y_GRID"}},
        ),
        ("10 0 7 a\n20  0 9 a", {"tracks_columns": {"x": 1, "y": 2, "time": 3, "ue": 4}}),
        ("a,b,c\n10,0,7\n20,0,9", {"tracks_columns": {"x": 1, "y": 2, "time": 3}}),
    ],
)
def test_ten_metres_east_in_two_seconds(read, content, mobility):
    loaded = read(content, **mobility)
    np.testing.assert_allclose(loaded.scenario.mobility.tracks, EAST, atol=1e-5)
    assert len(loaded.remarks) == 1


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        (gpx(fix(48, 0) + fix(48.0001, 10)), "1 tracks read from 2 rows"),
        (gpx(fix(48, 0) + "</trkseg><trkseg>" + fix(48.0001, 10)), "1 tracks"),
        (gpx(fix(48, 0) + fix(48.5, None) + fix(48.0001, 10)), "1 more without a time"),
        (gpx(fix(48, 0) + fix(48.0001, 10), more='<wpt lat="48" lon="11"/>'), "1 more waypoints"),
        (
            (
                '<?xml version="1.0" encoding="ISO-8859-1"?>'
                + gpx(fix(48, 0) + fix(48.0001, 10), more="<desc>Straße</desc>")
            ).encode("latin-1"),
            "1 tracks",
        ),
        (fcd((0, car(11, 48)), (10, car(11, 48.0001))), "latitude 48.0"),
        (
            "timestamp,latitude,longitude\n2031-03-01T08:00:10Z,48.0001,11\n2031-03-01T08:00:00Z,48,11",
            "all of one device",
        ),
    ],
    ids=range(7),
)
def test_north_in_degrees(read, content, remark):
    loaded = read(content, MBS)
    assert loaded.scenario.mobility.tracks == NORTH
    assert remark in loaded.remarks[0]


def test_each_track_of_a_gpx_file_is_a_ue_whatever_its_name(read):
    tracks = read(gpx(fix(48, 0) + fix(48.0001, 10), fix(48, 5)), MBS).scenario.mobility.tracks
    assert tracks == [*NORTH, [[5, 0, 0]]]


def test_a_receiver_may_repeat_a_second_now_and_then(read):
    fixes = [fix(48 + second / 1e5, second) for second in range(9)]
    loaded = read(gpx("".join(fixes) + fix(48.000031, 3)), MBS)
    assert [time_s for time_s, _, _ in loaded.scenario.mobility.tracks[0]] == [*range(9)]
    assert "1 of those left out" in loaded.remarks[0]


@pytest.mark.parametrize(
    "content",
    [
        fcd((0, car(10) + car(5, kind="person")), (2, car(20))),
        "timestep_time,vehicle_id,vehicle_x,vehicle_y,person_id,person_x,person_y\n"
        "0,0,10,0,,,\n0,,,,0,5,0\n2,0,20,0,,,",
        "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_lane;vehicle_edge\n"
        "0;0;10;0;a_1;\n0;0;5;0;;a\n2;0;20;0;a_1;",
    ],
)
def test_sumos_people_are_ues_apart_from_its_vehicles(read, content):
    assert read(content).scenario.mobility.tracks == [*EAST, [[0, 5, 0]]]


def test_an_ns2_node_waits_turns_before_it_arrives_and_stays_to_the_end(read):
    orders = order(1, 110, 0, 10) + order(3, 30, 40, 8) + order(20, 0, 0, 0)
    second = NS2.replace("(0)", "(1)") + order(0, 10, 60, 2, node=1)
    assert read(NS2 + orders + second).scenario.mobility.tracks == [
        [[0, 10, 0], [1, 10, 0], [3, 30, 0], [8, 30, 40], [20, 30, 40], [30, 30, 40]],
        [[0, 10, 0], [30, 10, 60]],
    ]


def test_vehicles_that_sumo_exported_to_ns2_come_and_go(read):
    first = NS2 + order(4, 10, 0, 5) + order(5, 20, 0, 10)
    second = NS2.replace("(0)", "(1)") + order(50, 10, 0, 5, node=1) + order(51, 15, 0, 5, node=1)
    assert read(first + second).scenario.mobility.tracks == [
        [[0, 10, 0], [1, 10, 0], [2, 20, 0]],
        [[46, 10, 0], [47, 10, 0], [48, 15, 0]],
    ]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'<!DOCTYPE gpx [<!ENTITY e0 "ha">{LAUGHS}]><gpx>&e12;</gpx>', "expand without end"),
        ("<gpx>" + "<a>" * 100, "nests them over 50 deep"),
        (fcd((0, car(1)))[:-20], "line 3: it is not whole"),
        (fcd((0, '<vehicle id="a" lane="b"/>')), "this vehicle has no x"),
        (fcd((0, car(11, 48)), (9, car(11, 48.001))), "in degrees, near latitude 48"),
        (fcd((0, car("n/a"))), "line 3: x is 'n/a'"),
        (gpx(fix(48, None)), "no position with a time"),
        ("<kml><Document/></kml>", "it seems to be KML"),
        ("<routes/>", "another of SUMO's files"),
        ('{"locations": []}', "it seems to be JSON"),
        ("$GPGGA,123519,4807.038,N,01131.000,E,1", "NMEA"),
        (b"PAR1\x15\x04", "Parquet"),
        (NS2 + order(1, 2, 3, -4), "line 4: it seems to be an ns-2 movement file"),
        (NS2 + order(1, 2, 3, 4, node=7), "line 4: node 7 has no first place"),
        ("t,x,y,taxi_id\n0,1,2,a\n1,30,4,b\n2,5,6,a", "'taxi_id' might"),
        ("t,x,y,who\n0,1,2,a\n2,3,4,a\n1,50,6,b", "both forwards and backwards"),
        ("t,x,y,who\n0,1,2,a\n0,3,4,b", "line 3: .* same time .*tracks_columns.ue"),
        ("time,x,y\n23:59:50,0,10\n00:00:00,14,10", "midnight"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_file_that_cannot_be_read_says_why(read, content, message):
    with pytest.raises(iabsim.UsageError, match=f"mobility.tracks: .*tracks.txt.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("mobility", "message"),
    [
        ({"tracks_columns": {"ue": "who"}}, "no column for ue. The headings found are 't', 'x'"),
        ({"tracks_columns": {"x": 2, "y": "y"}}, "mixes headings and numbers"),
        ({"tracks_columns": {"latitud": "y"}}, "Did you mean 'mobility.tracks_columns.latitude'"),
        ({"time_format": "%H:%M"}, "line 2: the time '0' does not fit"),
    ],
)
def test_wrong_names(read, mobility, message):
    with pytest.raises(iabsim.UsageError, match=message):
        read("t,x,y\n0,1,2", **mobility)


def test_named_columns_of_sites_are_not_second_guessed(tmp_path):
    (tmp_path / "a.csv").write_text(
        "X,Y,X_GRID,Y_GRID\n11,48.0001,7,46\n11,48,7.01,46\n11,48,9,47.5"
    )
    keys = {"topology.sbs": str(tmp_path / "a.csv")}
    on_the_grid = iabsim.load({}, keys | {"topology.sbs_columns": {"x": "X_GRID", "y": "Y_GRID"}})
    assert on_the_grid.scenario.topology.sbs == [[7, 46], [7.01, 46], [9, 47.5]]
    keys |= MBS | {"topology.sbs_columns": {"longitude": "X", "latitude": "Y"}}
    assert iabsim.load({}, keys).scenario.topology.sbs[0] == [0, 11.119]


def test_keys_for_a_table_get_a_remark_with_another_file(read):
    remarks = read(NS2, time_unit="ms").remarks
    assert "mobility.time_unit has no effect unless mobility.tracks is a CSV file." in remarks


def test_limits(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_POSITIONS", 3)
    for content in (fcd(*((time, car(1)) for time in range(4))), NS2 + order(1, 2, 3, 4) * 2):
        with pytest.raises(iabsim.UsageError, match="more than 3 positions"):
            read(content)
    monkeypatch.setattr(markup, "MAX_ELEMENTS", 3)
    with pytest.raises(iabsim.UsageError, match="over 3 elements"):
        read("<gpx><a/><a/><a/></gpx>")
