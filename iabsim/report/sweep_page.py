"""The page of a sweep."""

from collections.abc import Iterator
from itertools import chain, islice

from iabsim.experiment.sweep_folder import Failure, Unfit, seeds_text
from iabsim.report.content import Page, Part, Table, first_of
from iabsim.report.sweep_plots import sweep_plates
from iabsim.report.sweep_results import SweepResults, table_values
from iabsim.tables import Row

MAX_TABLE_ROWS = 2000
MEANS = "Means over seeds, ± the half-width of the 95% Student-t interval."


def sweep_page(results: SweepResults) -> Page:
    description = results.description
    failures, remarks = description["failures"], [*results.remarks]
    if not description["finished"]:
        remarks.append("This sweep is unfinished. Repeat its command with --resume.")
    if failures:
        remarks.append(f"Failed runs: {len(failures):,}. The means leave them out.")
    if results.unfit:
        remarks.append(
            f"Points whose signaling does not fit a superframe: {len(results.unfit):,}. "
            "The figures and the means leave those runs out."
        )
    if len(description["seeds"]) == 1:
        remarks.append("One seed gives no intervals. Sweep with --seeds 3 or more for them.")
    facts = {
        "system": description["system"],
        "varied in step" if description["zipped"] else "varied": ", ".join(results.varied)
        or "none",
        "seeds": seeds_text(description["seeds"]),
    }
    parts = [
        Part("Failures", tables=[*_failure_table(failures)]),
        Part("Signaling that does not fit", tables=[*_unfit_table(results.unfit)]),
        Part("Figures", [*sweep_plates(results)]),
        Part("Results", tables=[*_result_table(results)]),
    ]
    intervals = list(_interval_rows(results))
    page = Page(description["name"], facts, remarks, results.looks, parts, intervals=intervals)
    return page._replace(latex_tables=[*_metric_tables(results)])


def _failure_table(failures: list[Failure]) -> Iterator[Table]:
    rows = [
        [_point_text(failure["point"]), str(failure["seed"]), failure["error"]]
        for failure in failures[:MAX_TABLE_ROWS]
    ]
    if rows:
        caption = "Repeat the sweep with --resume to try these again."
        caption += first_of(len(rows), len(failures), "failures")
        yield Table("", caption, ["Point", "Seed", "Error"], rows, 3, scheme_column=None)


def _unfit_table(unfit: list[Unfit]) -> Iterator[Table]:
    rows = [
        [_point_text(entry["point"]), seeds_text(entry["seeds"]), entry["reason"]]
        for entry in unfit[:MAX_TABLE_ROWS]
    ]
    if rows:
        caption = "No scheme was run here, since one's signaling takes longer than a superframe."
        caption += first_of(len(rows), len(unfit), "points")
        yield Table("", caption, ["Point", "Seeds", "Reason"], rows, 3, scheme_column=None)


def _point_text(point: Row) -> str:
    return ", ".join(f"{key} = {value}" for key, value in table_values(point).items())


def _pairs(results: SweepResults) -> list[tuple[int, str]]:
    return [(point, scheme) for point in results.points for scheme in results.schemes_at(point)]


def _result_table(results: SweepResults) -> Iterator[Table]:
    if not (pairs := _pairs(results)):
        return
    headline, *others = results.metrics
    rows = [
        [
            *map(str, results.points[point].values()),
            scheme,
            str(results.mean(point, scheme, headline.key).count),
            format(results.mean(point, scheme, headline.key), headline.format),
            "1" if scheme == results.reference else results.ratio_text(point, scheme, headline.key),
            *(results.text(point, scheme, metric) for metric in others),
        ]
        for point, scheme in islice(pairs, MAX_TABLE_ROWS)
    ]
    headings = [*results.varied, "Scheme", "Seeds", headline.label, f"Ratio to {results.reference}"]
    caption = (
        f"{MEANS} Counts of messages, bytes and changes are per superframe. The ratio is paired "
        "by seed. All are in figures/intervals.csv." + first_of(len(rows), len(pairs), "rows")
    )
    keys = len(results.varied)
    caption += results.footnotes([text for row in rows for text in row[keys + 1 :]])
    headings += [metric.label for metric in others]
    yield Table("", caption, headings, rows, keys + 1, keys, name="all-results")


def _metric_tables(results: SweepResults) -> Iterator[Table]:
    """Tables narrow enough for a paper: one metric, a row for each point, a column per scheme."""

    def table(name: str, caption: str, columns: dict[str, list[str]]) -> Table:
        entries = list(zip(*columns.values(), strict=True))
        values = (map(str, point.values()) for point in results.points.values())
        rows = [[*point, *texts] for point, texts in zip(values, entries, strict=True)]
        headings = [*results.varied, *columns]
        caption += results.footnotes([*chain.from_iterable(entries)])
        return Table("", caption, headings, rows, len(results.varied), name=name)

    for name, metric, schemes in results.named_metrics():
        means = {s: [results.text(point, s, metric) for point in results.points] for s in schemes}
        yield table(name, f"{results.label(metric)}. {MEANS}", means)
        if others := results.compared(metric, schemes):
            ratios = {
                scheme: [results.ratio_text(point, scheme, metric.key) for point in results.points]
                for scheme in others
            }
            caption = f"{metric.label}: ratios to {results.reference}, paired by seed. {MEANS}"
            yield table(f"{name}-ratio", caption, ratios)


def _interval_rows(results: SweepResults) -> Iterator[Row]:
    for point, scheme in _pairs(results):
        for metric in results.metrics:
            mean, ratio = (of(point, scheme, metric.key) for of in (results.mean, results.ratio))
            if not mean.count:
                continue
            yield {
                **results.points[point],
                **{"scheme": scheme, "metric": metric.key, "seeds": mean.count},
                **{"mean": mean.mean, "half_width": mean.half_width},
                **{"ratio": ratio.mean, "ratio_half_width": ratio.half_width},
                "reference": results.reference,
            }
