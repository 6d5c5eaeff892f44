"""The built-in routings, and the template that a user's routing starts from."""

from iabsim.iab.scenario.sections import STANDING_ROUTINGS

# By name, its "module:Class"; None for one that needs no program.
ROUTINGS: dict[str, str | None] = dict.fromkeys(STANDING_ROUTINGS) | {
    "best-snr": "iabsim.iab.routing.rules:BestSnr",
    "wired-first": "iabsim.iab.routing.rules:WiredFirst",
    "widest-path": "iabsim.iab.routing.rules:WidestPath",
    "central": "iabsim.iab.routing.central:Central",
}
