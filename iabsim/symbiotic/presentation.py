"""What the report shows of a symbiotic run."""

from iabsim.system.presentation import Distribution, Presentation

RATES = Distribution(
    "per-device",
    "Distribution over devices",
    "Each device's mean rate over the evaluation. A steeper curve means that the devices' rates "
    "are more alike.",
    table="devices",
    column="rate_bps_hz",
    x_label="Rate per device (bit/s/Hz)",
    y_label="Share of devices at or below",
)
PRESENTATION = Presentation(
    tables=("devices",),
    terminal_column="ue",  # the device and its user, under the names that users' scripts read
    station_column="cell",
    colours={"centralized": 0, "optimal": 1, "distributed": 2, "random": 4},
    distributions=(RATES,),
    per_superframe=("switches",),
    first_version_sizes=lambda _, derived, schemes: (
        derived["users"],
        derived["devices"],
        {"devices": schemes * derived["devices"]},
    ),
)
