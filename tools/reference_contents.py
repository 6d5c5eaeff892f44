"""What docs/reference.md lists and in which order, and the words that no docstring supplies."""

OPENING = """\
# Reference

Every class and call that a scheme, a routing, a learner or a script can use. `tools/write_docs.py`
makes this page from the source. To learn how the parts fit, start with [the tutorial](tutorial.md).
"""

CONVENTIONS = """\
## Units and words

A name ends in its unit: `_ns`, `_ms`, `_s`, `_m`, `_ghz`, `_db`, `_deg`, `_gbps` (Gbit/s), `_mb`
(10^6 bytes) or `_bps_hz` (bit/s/Hz). An `snr` or `sinr` without `_db` is a linear ratio, and a
share runs from 0 to 1. "The paper", and equation numbers such as (27), mean Guo et al.,
arXiv 2308.08707.

| Word | Meaning |
| --- | --- |
| superframe | One step of time: a round of control messages, and the data that follows. |
| episode | A series of superframes, for which every program starts afresh. Training has many episodes, and the evaluation is one. |
| role | A kind of node: `ue`, `sbs` or `mbs`. The symbiotic system has `bs`, `user` and `device`. |
| index | A node's number within its role, from 0. The UE with the index 3 has the name `ue3`. |
| program | A generator that runs in one node for a whole episode, and yields whatever it waits for. |
| commit | Set a node's own radio, with `attach`, `admit` or `grant`. It sends no message. Data flows only where the commitments of the UE, its SBS and the MBS agree. |
| station, cell | A station is an SBS or the MBS. A cell is a station that serves UEs. |
| donor, parent | A donor is a station with fibre, such as the MBS. Any other station gets its data from its parent. |
| block | One of the equal parts into which the backhaul band is cut. |

A class whose entry does not say where to import it from is one that iabsim hands to your code. To
make a `Mean`, `Total`, `Quantized`, `Measurement`, `Transition`, `Better`, `Weak` or `Found`, give
its attributes in the order of its table, or by name.
"""  # noqa: E501

# By task: a sentence, and the entries as "module:name", where the module is within iabsim.
TASKS = {
    "Writing a scheme": (
        "Derive from `Scheme` to write every node's program, or from `MbsChooses`, `UeChooses` or "
        "`PaperProtocol` to write only the decisions. [Your own scheme](own-schemes.md) has "
        "examples.",
        "iab:Scheme system.scheme:Scheme iab:MbsChooses iab:UeChooses iab:PaperProtocol iab:key "
        "iab:Mean iab:Total",
    ),
    "What a node can do": (
        "Each program is given its node, through which it measures, signals and commits.",
        "system.node:Node iab:Ue iab:Sbs iab:Mbs iab.world.measurements:Links iab:LinkState "
        "iab:Routes",
    ),
    "Messages and phases": (
        "You declare a message, give it room in a phase, and then send and collect it. "
        "[Your own protocol](own-protocols.md) has an example. The "
        "[built-in messages](messages.md) are in `iabsim.iab.messages`.",
        "iab:Message iab:Broadcast iab:Phase iab:Load iab:Quantized iab:Measurement iab:Reason",
    ),
    "Waiting for a link to change": (
        "With these, a UE can sleep in `until_news` until it has a reason to change cell.",
        "iab:Meter iab:Better iab:Weak iab:Found",
    ),
    "The configuration": (
        "What every node knows without measuring it or being told it.",
        "iab:Network iab.world.efficiency:Efficiency iab.world.relaying:Relaying "
        "iab.world.planning:Planning iab.scenario.recipes:Training iab.scenario.sections:Routing",
    ),
    "Writing a learner": (
        "[Your own learner](own-learners.md) has examples. The last three are what a UE of "
        "[PaperProtocol](#paperprotocol) gives its agent.",
        "iab:Agent iab:Transition iab:Observation iab:QueueObservation iab:Outcome",
    ),
    "Writing a routing": (
        "Derive from `SbsChooses`, or for a protocol of your own from `Routing`. "
        "[Your own routing](own-routings.md) has examples.",
        "iab:SbsChooses iab:Candidate iab:Routing iab:Router iab.nodes.routing:Feed",
    ),
    "Running from Python": (
        "For scripts and notebooks. [Python](python.md) has examples.",
        ":run :evaluate :sweep :load :write_report :coverage :Loaded :UsageError",
    ),
    "Reading results": (
        "[Output files](output-files.md) explains each figure and each table's columns.",
        ":Run experiment.folder:Summary experiment.folder:StoredMetric trace.records:Transmission "
        "trace.records:Unserved :Sweep experiment.sweep_folder:SweepSummary "
        "experiment.sweep_folder:Failure experiment.sweep_folder:Unfit report.coverage:Coverage",
    ),
    "Training with another library": (
        "These need PettingZoo. [The environment](environment.md) has examples.",
        "iab.environment:IabEnv iab.environment:DeployedPolicy iab.environment:observation_vector",
    ),
    "The symbiotic system": (
        "For schemes of the [symbiotic system](symbiotic.md). Their messages, phases, options, "
        "metrics and agents are the classes above.",
        "symbiotic:Scheme symbiotic:BsChooses symbiotic:Bs symbiotic.roles:ClairvoyantBs "
        "symbiotic:User symbiotic:Device symbiotic:Feedback symbiotic.rates:Link symbiotic:Network "
        "symbiotic.scenario:Training",
    ),
}
PACKAGES = ("iabsim", "iabsim.iab", "iabsim.iab.environment", "iabsim.symbiotic")
# For the classes whose own names would be ambiguous.
TITLES = {
    "system.scheme:Scheme": "Any scheme",
    "system.node:Node": "Any node",
    "iab.scenario.recipes:Training": "Training keys",
    "iab.scenario.sections:Routing": "Routing keys",
    "symbiotic.scenario:Training": "Symbiotic training keys",
}
# The classes that users make by calling them, and whose arguments are not their attributes.
CONSTRUCTED = {"Run", "Sweep", "Message", "Phase", "IabEnv"}

CONSTANTS = {
    "DATA": "The name of the phase in which data flows. Every scheme has one `Phase(DATA)`.",
    "START": "Give it to `until` to sleep until the next superframe starts.",
    "MBS": "The MBS's index, for `send`. As a cell the MBS is `network.mbs_cell`, and in a routing "
    "it is `network.relaying.mbs`.",
    "NO_CELL": "Stands in place of a cell's index, for a UE that has no cell.",
    "NO_DONOR": "Stands in place of a donor's number, for a station that has no path to one.",
    "NO_PARENT": "Stands in place of a parent's number, for a station that has no parent.",
    "BS": "The symbiotic base station's index, for `send`.",
    "NO_USER": "Stands in place of a user's index, for a device that has no user.",
}
# The types in signatures that are not Python's own, and have no entry.
TYPES = {
    "Floats": "A NumPy array of floats.",
    "Ints": "A NumPy array of integers.",
    "Bools": "A NumPy array of booleans.",
    "Program": "A node's program: a generator that yields what it waits for.",
    "Steps": "A generator that is part of a program, which you run with `yield from`. "
    "`Steps[int]` returns an int.",
    "Event": "Something that a program waits for by yielding it. It is a SimPy event.",
    "Value": "Any type, which is the same wherever it stands in one signature.",
    "Row": "A dictionary from column names to values. `pandas.DataFrame` takes a list of them.",
    "Source": "A scenario: a TOML file's path, a bundled name, nested dictionaries, or a `Loaded`.",
    "Overrides": 'None, or a dictionary from dotted keys to values: `{"control.loss": 0.1}`.',
    "Scenario": "A checked scenario, as `iabsim.load(...).scenario` gives it. Its attributes are "
    "[the keys](scenarios.md), as in `scenario.control.loss`.",
    "Progress": "A function `progress(task: str, done: int, total: int, remark: str)`. `task` is "
    'a name such as "Training maddqn", `done` and `total` count its episodes, superframes or '
    "runs, and `remark` is a short text, such as the latest throughput.",
    "LogLevel": 'One of `"warning"`, `"info"` and `"debug"`.',
    "Observations": 'A dictionary from each UE\'s name, such as "ue0", to its observation array.',
    "Infos": "A dictionary from each UE's name to a dictionary with its `is_on`, `is_reward_known` "
    "and `throughput_gbps`, and with `network_throughput_gbps` and `is_effective`. The emulator "
    "adds the superframe's `control_bytes`.",
    "Box": "Gymnasium's space of arrays between two bounds.",
    "Heard": "A dictionary from a device's index to a pair: the index of the user that reported "
    "it, and its [Link](#symbiotic-link).",
}

# By entry, the members that only the emulator and the built-in schemes use.
INTERNAL = {
    "Agent": "team",
    "Any node": "address",
    "Any scheme": "new group",
    "Better": "holds",
    "Efficiency": "is_capped from_shannon in_share",
    "Found": "holds",
    "IabEnv": "metadata render_mode action_spaces observation_spaces",
    "Load": "in_nr opening_messages nr_saving_bytes",
    "Loaded": "given dropped",
    "Mbs": "exploration_streams",
    "MbsChooses": "reported_gbps without_the_unfed",
    "Message": "fields fields_as_sent schema is_broadcast is_in_format_1",
    "Network": "of",
    "Quantized": "level value",
    "Relaying": "by_station lobe_gains sbs_antenna mbs_antenna",
    "Routes": "star",
    "Run": "open_trace",
    "Scheme": "plays_in_lanes",
    "Symbiotic Network": "of",
    "Training keys": "lane_count",
    "Weak": "holds",
}

# By entry, words that take the place of the source's. "" is the entry's own paragraph. An attribute
# that only `__init__` sets is given with its type, or if it is a call, with its signature.
NOTES = {
    "Any node": {
        "until(phase: str) -> Event": "Yield this to sleep until the phase with the name `phase` "
        "next ends, or with START, until the next superframe starts.",
        "pause() -> Event": "Yield this to let all the other nodes that are awake at this instant "
        "act first. No time passes.",
    },
    "Message": {
        "kind: str": "its name",
        "sender: str": "the role that sends it",
        "receivers: tuple[str, ...]": "the roles that receive it",
        "meaning: str": "the sentence that says what it is for",
    },
    # The source of these three is shared by the systems, and so can give no example from either.
    "Run": {
        "yardsticks": "Return the upper bound on the main figure, under a key such as "
        "`bound_gbps`. The dictionary is empty if no bound is known.",
    },
    "Summary": {
        "system": '"iab" or "symbiotic"',
        "schemes": "by scheme, its figures, such as `throughput_gbps`",
    },
    "SweepSummary": {"system": '"iab" or "symbiotic"'},
    "Phase": {
        "name: str": "the name that programs give to `until`",
        "loads: tuple[Load, ...]": "the messages that it has room for",
    },
}
