"""Writes report.html, and its figures, into a run or sweep folder."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from iabsim.errors import UsageError
from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import FIGURES_FOLDER, GIS_FILE, PAGE_FILE, SCENARIO_FILE, Run
from iabsim.experiment.sweep_folder import SWEEP_FILE, Sweep
from iabsim.kernel.emulator import rarer_garbage_collection
from iabsim.report.content import Page
from iabsim.report.latex import latex_bytes
from iabsim.report.run_page import run_page
from iabsim.report.style import VECTOR_SUFFIXES, house_style, render
from iabsim.tables import table_bytes


def write_report(folder: Path, reference: str | None = None) -> Path:
    """Everything is drawn before anything is written, and each file is replaced whole."""
    # Embedding a font in each PDF makes objects by the hundred thousand.
    with house_style(), rarer_garbage_collection():
        page = read_page(folder, reference)
        plates = [plate for part in page.parts for plate in part.plates]
        figures = {
            plate.name + suffix: render(plate.figure, suffix)
            for plate in plates
            for suffix in VECTOR_SUFFIXES
        }
    images = {plate.name: b64encode(figures[f"{plate.name}.svg"]).decode() for plate in plates}
    tables = [*(table for part in page.parts for table in part.tables), *page.latex_tables]
    figures |= {f"{table.name}.tex": latex_bytes(table) for table in tables if table.name}
    if page.intervals:
        figures["intervals.csv"] = table_bytes(list(page.intervals))
    templates = Environment(
        loader=PackageLoader("iabsim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    html = templates.get_template("page.html").render(page=page, images=images)
    for name, content in figures.items():
        write_bytes(folder / FIGURES_FOLDER / name, content)
    if page.geojson:
        write_bytes(folder / GIS_FILE, page.geojson)
    write_bytes(folder / PAGE_FILE, html.encode(errors="replace"))
    return folder / PAGE_FILE


def read_page(folder: Path, reference: str | None = None) -> Page:
    is_sweep = (folder / SWEEP_FILE).is_file()
    if not (is_sweep or (folder / SCENARIO_FILE).is_file()):
        raise UsageError(
            f"{folder} is neither a run nor a sweep: it has no {SCENARIO_FILE} or {SWEEP_FILE}. "
            "Give a folder that `iabsim run` or `iabsim sweep` wrote."
        )
    try:
        return _sweep_page(folder, reference) if is_sweep else run_page(Run(folder), reference)
    except (LookupError, ValueError) as error:
        raise UsageError(
            f"A table or summary in {folder} is damaged ({type(error).__name__}: {error}). "
            "Restore it, or run again."
        ) from error


def _sweep_page(folder: Path, reference: str | None) -> Page:
    """It imports much of what runs a sweep, which a run's report does without."""
    from iabsim.report.sweep_page import sweep_page
    from iabsim.report.sweep_results import SweepResults

    return sweep_page(SweepResults(Sweep(folder), reference))
