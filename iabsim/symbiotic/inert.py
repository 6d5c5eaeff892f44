"""For each key of the symbiotic system, the conditions under which it has any effect."""

from iabsim.symbiotic.scenario import Training
from iabsim.system.idle import SHARED_NEEDS, Condition, Needs, lists, messages_can_fail

NEEDS = SHARED_NEEDS

LEARNER = lists("centralized", "distributed")
CENTRALIZED = lists("centralized")
DISTRIBUTED = lists("distributed")
ON_DEVICES = Condition(
    'control.units is "devices"',
    lambda s: s.control.units == "devices" or any("units" in table for table in s.scheme.values()),
)
FALLIBLE = messages_can_fail(lambda s: bool(s.training.devices_on or s.evaluation.devices_on))

BUILT_IN_NEEDS: Needs = {
    **{f"training.{name}": [LEARNER] for name in Training.model_fields},
    "training.centralized_hidden": [CENTRALIZED],
    "training.centralized_discount": [CENTRALIZED],
    "training.distributed_hidden": [DISTRIBUTED],
    "training.distributed_discount": [DISTRIBUTED],
    "training.load_input": [DISTRIBUTED],
    "training.weights_every_superframes": [DISTRIBUTED, ON_DEVICES],
    "evaluation.epsilon": [LEARNER],
    "trace.every_episodes": [LEARNER],
    "control.units": [DISTRIBUTED],
    "control.retries": [FALLIBLE],
    "control.leave_after_superframes": [FALLIBLE],
}
