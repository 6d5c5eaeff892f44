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

_TRACED = "`scheme`, `superframes`, `nodes` and `stage` are as for `trace`."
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
    "Phase": {
        "name: str": "the name that programs give to `until`",
        "loads: tuple[Load, ...]": "the messages that it has room for",
    },
    "Planning": {
        "": "Estimates for the network as a whole, as `network.planning`.\n\nThey are worked out "
        "before the run, as an operator would plan, and none is about any one node. Use them for "
        "the `count` of a load.",
        "ues_move: bool": "whether the UEs move",
        "places_change: bool": "whether a place in a full cell can ever come free, because UEs "
        "move or switch off, nodes fail, or messages are lost",
        "most_rounds: int": "how many rounds of requests can be needed to place every UE, if each "
        "refusal comes from a full SBS",
        "heard_links": "a bound, very rarely exceeded, on the number of access links that are not "
        "in outage in one superframe",
        "link_changes": "the same kind of bound on the number of link states that SBSs must report "
        "in one superframe, if they report only changes",
        "askers_by_round": "for each round, the most UEs that ask, if each UE asks the SBSs in the "
        "order of their SNR",
        "median_backhaul_snr_db": "the median over the SBSs of the backhaul's SNR, over the whole "
        "band and without shadowing",
    },
    "SbsChooses": {
        "chooses_every_superframes": "set it to have `choose` called at this interval, besides "
        "whenever a link or a beacon changes",
        "choose": "**You define this.** Return the one of `candidates` that `station` is to have "
        "as its parent. The list is never empty, and has the present parent if the station can "
        "stay with it.",
    },
    "Candidate": {
        "": "A neighbouring station that an SBS could take as its parent.",
        "station": "the neighbour's number",
        "snr_db": "the SNR of the link from the neighbour to the SBS",
        "weakest_db": "the lowest SNR on the whole path to the donor, that link included",
        "hops": "the number of links from the SBS to the donor; 1 if the neighbour is a donor",
        "is_parent": "whether the neighbour is the SBS's parent now",
    },
    "Run": {
        "path: Path": "the run folder",
        "results": "Return a row for each scheme, with its name under `scheme`, and its figures.",
        "yardsticks": "Return the upper bound on the main figure, under a key such as "
        "`bound_gbps`. The dictionary is empty if no bound is known.",
        "table": 'Return the rows of the table called `name`, such as "superframes" or "learning".',
        "rows": "Yield the rows of the table called `name` one at a time, to save memory.",
        "table_path": "Return the path of the CSV file of the table called `name`. It raises "
        "`UsageError` if the file has lost rows.",
        "overhead": "Return the control overhead per superframe of `scheme` in `stage`. `by` is "
        '"kind", "node", "link" or "superframe", and each of those gets a row. For the first '
        "three, columns have names such as `messages_mean`, `bytes_p95` and `airtime_ms_max`, and "
        "the last row is the total.",
        "trace": "Yield each transmission of `scheme` in `stage`. To narrow them down, give "
        '`superframes` as a number or a range, `nodes` as names such as `["ue3"]`, or `kinds` as '
        "names of messages. With `nodes`, you get what those nodes sent or could hear.",
        "unserved": "Yield the reason for each node and superframe in which the node carried no "
        f"data. {_TRACED}",
        "delays": f"Yield where each slow file spent its time, in the order they ended. {_TRACED}",
    },
    "Summary": {
        "": "A run's summary.json, as the dictionary `Run.summary`. It also holds the upper bound, "
        "under a key such as `bound_gbps`.",
        "metrics": "the figures that the closing table and the report show",
        "yardstick": "which figure is the upper bound, if one is known",
        "format": "the version of the file's format",
        "versions": "the versions of Python, iabsim and its libraries, by name",
        "system": '"iab" or "symbiotic"',
        "name": "the scenario's name",
        "remarks": "sentences for the user, such as that a key has no effect",
        "seed": "the scenario's seed",
        "derived": "the network's size, and the numbers that `auto` stood for",
        "options": "by scheme, the values of its options in the evaluation",
        "own_files": "the paths, within the folder, of the copies of your modules and data",
        "tables": "the number of rows in each table",
        "schemes": "by scheme, its figures, such as `throughput_gbps`",
    },
    "StoredMetric": {
        "": "A dictionary that says how to show one figure of the results.",
        "key": "the figure's name in the summary and the tables",
        "label": "the heading of its column",
        "format": 'how its values are printed, as a Python format such as ".1f"',
        "own": "whether a scheme declared it in its `metrics`",
    },
    "Sweep": {
        "path: Path": "the sweep's folder",
        "results": "Return a row for each point, seed and scheme. It has the `point`'s number, the "
        "values of the varied keys, the `seed`, the `scheme`, its figures, and the `run`'s folder.",
        "runs": "Return the finished runs of the point with the number `point`, by rising seed. "
        "Points count from 0, as in `results`.",
    },
    "SweepSummary": {
        "": "A sweep's sweep.json, as the dictionary `Sweep.summary`. A point is one combination "
        "of the varied keys' values.",
        "metrics": "the figures that the closing table and the report can show",
        "yardstick": "which figure is the upper bound, if one is known",
        "format": "the version of the file's format",
        "software": "the versions of Python, iabsim and its libraries, by name",
        "name": "the scenario's name",
        "system": '"iab" or "symbiotic"',
        "varied": "the dotted keys that were varied",
        "zipped": "whether their values were paired, instead of combined in every way",
        "points": "for each point, the value of each varied key",
        "seeds": "the seeds that each point is run with",
        "remarks": "sentences for the user, such as that a key has no effect",
        "results_file": "the name of the newest table of results",
        "rows": "the number of rows in that table",
        "finished": "whether every run has ended, with results or not",
        "failures": "the runs that failed",
        "unfit": "the points whose signaling does not fit in a superframe",
    },
    "Failure": {
        "": "A dictionary about one run of a sweep that failed.",
        "point": "the value of each varied key",
        "seed": "the run's seed",
        "error": "the error's message",
    },
    "Unfit": {
        "": "A dictionary about one point of a sweep whose signaling does not fit in a superframe.",
        "point": "the value of each varied key",
        "seeds": "the seeds with which it does not fit",
        "reason": "how long the signaling takes, and what to change",
    },
    "Coverage": {
        "": "A coverage map, which `iabsim.coverage` returns.",
        "path": "the folder that holds coverage.png and coverage.csv",
        "findings": "the sentences that `iabsim coverage` prints about the map",
        "remarks": "sentences about the scenario, such as that a key has no effect",
    },
    "IabEnv": {
        "": "The paper's game as a PettingZoo parallel environment. Each UE is an agent, and a "
        "step is a superframe.\n\n"
        "An observation is an array: the state of the link to each SBS (0 outage, 1 NLOS, 2 LOS), "
        "and then the `beta`, `total_gbps` and `own_gbps` of an `Observation`. An action is "
        "`[sbs, blocks]`.\n\n"
        '- `scenario`: an IAB scenario, such as `iabsim.load("tiny").scenario`.\n'
        "- `stage`: whose keys and episode length apply, the training's or the evaluation's.\n"
        '- `engine`: "emulator" sends every message, and "batched" none. By default it is the '
        "emulator if the stage has loss, jitter, outages, random access or a routing that sends "
        "messages.\n"
        "- `flat_actions`: an action is instead the one number "
        "`sbs * (max_blocks_per_ue + 1) + blocks`.\n"
        '- `reward`: "paper" is equation (27), in Gbit/s. "delay" is minus the worst delay, in ms, '
        "of the UE's data that was delivered in the superframe or is still waiting.\n"
        "- `buffer_reports`: the observation ends with the UE's queue in MB and the age of its "
        "oldest data in ms. By default it does if the scenario has traffic.",
        "engine: str": 'the engine in use: "emulator" or "batched"',
        "superframes: int": "the number of steps in an episode",
        "episode: int | None": "the number of the latest episode, which fixes its random draws",
        "possible_agents: list[str]": 'the names of all the UEs, such as "ue0"',
        "agents: list[str]": "the same during an episode, and empty outside one",
        "state_space: Box": "the space of what `state` returns",
        "observation_space": 'Return the space of the observations of `agent`, such as "ue0".',
        "action_space": 'Return the Gymnasium space of the actions of `agent`, such as "ue0".',
        "reset": "Begin an episode, and return the first observations and infos. `seed` starts a "
        'series of episodes that can be repeated. `options={"episode": 0}` starts the series that '
        "`iabsim run` plays. Until either is given, each episode has fresh random draws, except "
        "that the evaluation begins with the run's. The scenario's seed always fixes the network.",
        "step": "Play one superframe. `actions` has an action for each UE, by name. It returns the "
        "observations, rewards, terminations, truncations and infos, each by the UE's name.",
        "state": "Return one flat array for a central critic. It has each UE's observation in "
        "turn, followed by 1 if that UE is on and else 0.",
    },
    "DeployedPolicy": {
        "": "A scheme that runs a policy from `IabEnv` in the emulator. You define only `act`.",
        "act": "Return the action of `ue`: `[sbs, blocks]`, or the one number of `flat_actions`. "
        "`observation` is the array that `IabEnv` would give.",
    },
    "observation_vector()": {
        "": "Return the array that `IabEnv` would show to a UE that has been told `seen`."
    },
}
