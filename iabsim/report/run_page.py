"""The page of one run."""

from iabsim.experiment.folder import SCENARIO_FILE, Run
from iabsim.report import performance, signaling
from iabsim.report.associations import animation_data, read_associations
from iabsim.report.comparison import comparison
from iabsim.report.content import Page, Part, Table
from iabsim.report.gis import run_geojson
from iabsim.report.ladder import ladders
from iabsim.report.performance import breakdown, by_depth, distribution, paired_bars
from iabsim.report.source import Source
from iabsim.report.topology import topology


def run_page(run: Run, reference: str | None = None) -> Page:
    source, summary = Source(run), run.summary
    associations, sent = read_associations(source), signaling.kinds_sent(source)
    declared, (headings, rows, notes) = source.presentation, comparison(run, reference)
    caption = f"Means per superframe, over {source.superframes:,}, for one seed."
    caption += "".join(f" {note.removesuffix('.')}." for note in notes)
    parts = [
        Part(
            "Comparison",
            tables=[Table("", caption, headings, rows, name="comparison")],
        ),
        *performance.lead(source),
        Part(
            "Performance",
            [
                *performance.learning(source),
                *performance.over_time(source),
                *filter(None, (distribution(source, one) for one in declared.distributions)),
                *filter(None, [associations.trees and by_depth(source, associations.trees)]),
                *signaling.against_overhead(source),
                *filter(None, (paired_bars(source, one) for one in declared.paired_bars)),
            ],
            [*filter(None, (breakdown(source, one) for one in declared.breakdowns))],
        ),
        Part(
            "Associations",
            [*topology(source, associations)],
            animation=animation_data(source, associations),
        ),
        Part(
            "Signaling",
            [
                *ladders(source, associations.superframes[-1]),
                *signaling.by_kind(source, sent),
                *signaling.by_purpose(source),
            ],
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
        geojson=run_geojson(source, associations.superframes[-1]),
    )
