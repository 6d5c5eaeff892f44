"""The page of one run."""

from iabsim.experiment.folder import SCENARIO_FILE, Run
from iabsim.report import performance, signaling
from iabsim.report.associations import animation_data, read_associations
from iabsim.report.content import Page, Part, Table
from iabsim.report.ladder import ladders
from iabsim.report.source import Source
from iabsim.report.topology import topology


def run_page(run: Run) -> Page:
    source, summary = Source(run), run.summary
    associations, sent = read_associations(source), signaling.kinds_sent(source)
    parts = [
        Part("Comparison", tables=[_comparison(source)]),
        Part(
            "Performance",
            [
                *performance.learning(source),
                *performance.over_time(source),
                *performance.distributions(source),
                *signaling.against_overhead(source),
                *performance.access_and_backhaul(source),
            ],
        ),
        Part(
            "Associations",
            [*topology(source, associations)],
            animation=animation_data(source, associations),
        ),
        Part(
            "Signaling",
            [*ladders(source, associations.superframes[-1]), *signaling.by_kind(source, sent)],
            [*signaling.kind_table(sent)],
        ),
    ]
    versions = ", ".join(f"{name} {number}" for name, number in summary["versions"].items())
    return Page(
        summary["name"],
        {"system": summary["system"], "seed": summary["seed"], **summary["derived"]},
        summary["remarks"],
        source.looks,
        parts,
        footer=f"Run with {versions}.",
        scenario=(run.path / SCENARIO_FILE).read_text(encoding="utf-8"),
    )


def _comparison(source: Source) -> Table:
    caption = f"Means per superframe, over {source.superframes:,}, for one seed."
    if source.yardstick:
        caption += f" {source.yardstick.label}: {source.bound:{source.yardstick.format}}."
    rows = [
        [scheme, *(format(figures[metric.key], metric.format) for metric in source.metrics)]
        for scheme, figures in source.figures.items()
    ]
    return Table("", caption, ["Scheme", *(metric.label for metric in source.metrics)], rows)
