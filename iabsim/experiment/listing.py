"""From a scenario's `schemes` and `[scheme.NAME]` tables to classes with checked options."""

from operator import attrgetter

from pydantic import ValidationError

from iabsim.errors import UsageError, suggest
from iabsim.experiment.complaints import explain
from iabsim.experiment.registry import SchemeLoader
from iabsim.system.contract import System
from iabsim.system.own_metrics import Mean
from iabsim.system.scheme import Listed, Scheme
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION

# Column names that the tables use already, so a scheme's own metric may not have them.
RESERVED_KEYS = {"scheme", "superframe", "episode", "epsilon", "td_error", "point", "seed", "run"}
RESERVED_KEYS |= {"lost_messages", "late_messages", "collided_messages"}
RESERVED_PREFIXES = ("control_", "setup_", "training_", "evaluation_", "effective_")


def listed_schemes(
    scenario: Scenario, system: type[System], loader: SchemeLoader
) -> dict[str, Listed]:
    for name, table in scenario.scheme.items():
        if name in system.schemes and table.get("use", name) != name:
            raise UsageError(
                f"scheme.{name}.use would give the name of a built-in scheme to another scheme. "
                f"Rename the table [scheme.{name}]."
            )
        if not ("use" in table or name in system.schemes or ":" in name):
            others = [other for other in (*scenario.schemes, *system.schemes) if other != name]
            raise UsageError(
                f"scheme.{name}: there is no such scheme. {suggest(name, others)} For a name of "
                'your own, add use = "..." to its table.'
            )
    schemes, companion = {}, _companion(scenario, system, loader)
    for name in scenario.schemes:
        given = {key: value for key, value in scenario.scheme.get(name, {}).items() if key != "use"}
        schemes[name] = Listed(name, loader.load(scenario.used_scheme(name)), given, companion)
        _check_options(schemes[name], scenario)
        taken = {*RESERVED_KEYS, *system.further_figures, *(m.key for m in system.metrics)}
        for part in schemes[name].parts:
            _check_metrics(part, taken)
    return schemes


def _companion(scenario: Scenario, system: type[System], loader: SchemeLoader) -> Listed | None:
    if not system.companions:
        return None
    key, options_key, _, _ = system.companions
    name, given = attrgetter(key, options_key)(scenario)
    if not (kind := loader.load_companion(name)):
        if given:
            raise UsageError(f"{options_key}.{next(iter(given))}: '{name}' has no options.")
        return None
    _check_options(companion := Listed(name, kind, given, options_key=options_key), scenario)
    return companion


def _check_options(scheme: Listed, scenario: Scenario) -> None:
    model, prefix = scheme.type.Options, scheme.prefix
    if not (isinstance(model, type) and issubclass(model, Scheme.Options)):
        raise UsageError(
            f"{scheme.type.__name__}.Options must derive from the Options of the class that "
            f"{scheme.type.__name__} derives from, as in `class Options(Scheme.Options):`."
        )
    if scheme.given and not model.model_fields:
        owner = f"'{scheme.name}'" if scheme.options_key else "this scheme"
        raise UsageError(f"{prefix}{next(iter(scheme.given))}: {owner} has no options.")
    try:
        for stage in (scenario, scenario.in_stage(EVALUATION)):
            scheme.options(stage)
    except ValidationError as error:
        raise UsageError(explain(error, model, prefix)) from None


def _check_metrics(scheme: Listed, taken: set[str]) -> None:
    metrics, owner = scheme.type.metrics, f"{scheme.type.__name__}.metrics"
    if not (isinstance(metrics, list | tuple) and all(isinstance(m, Mean) for m in metrics)):
        raise UsageError(f'{owner} should list metrics, as in (Total("moves", "Moves"),).')
    for key, style in ((metric.key, metric.format) for metric in metrics):
        is_bound = key.startswith(("bound_", "optimum_"))
        if not key.isidentifier() or key in taken or is_bound or key.startswith(RESERVED_PREFIXES):
            raise UsageError(
                f"{owner}: '{key:.60}' cannot name a column. Use letters, digits and underscores, "
                "and a name that no other figure has."
            )
        try:
            format(0.5, style)
        except ValueError:
            raise UsageError(
                f"{owner}: '{style}' is no format for the numbers of '{key}'. Give a Python "
                "format, such as '.2f'."
            ) from None
        taken.add(key)
