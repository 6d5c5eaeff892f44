"""The associations as a GIF, for a talk. Too slow to write with every report."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.animation import PillowWriter

from iabsim.errors import UsageError, suggest
from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import FIGURES_FOLDER, Run, scheme_folder
from iabsim.report import style
from iabsim.report.associations import read_associations
from iabsim.report.scenery import draw_buildings
from iabsim.report.source import Source
from iabsim.report.topology import draw_frame, new_maps

FRAMES_PER_S = 5
DPI = 130


def write_animation(folder: str | Path, scheme: str | None = None) -> Path:
    """Writes figures/associations-SCHEME.gif, by default for the first scheme; returns its path."""
    source = Source(Run(folder))
    associations = read_associations(source)
    if not associations.stations:
        raise UsageError(f"{folder} has no associations.csv to animate. Run the scenario again.")
    scheme = scheme or next(iter(associations.stations))
    if scheme not in associations.stations:
        raise UsageError(
            f"There is no '{scheme}' to animate. {suggest(scheme, associations.stations)}"
        )
    stem = scheme_folder(source.run.path, scheme).name
    path = source.run.path / FIGURES_FOLDER / f"associations-{stem}.gif"
    writer = PillowWriter(fps=FRAMES_PER_S)
    with style.house_style(), TemporaryDirectory() as scratch:
        draft = Path(scratch, path.name)  # the writer takes only a path, and writes it in place
        figure, (axes,) = new_maps(associations, [], side_in=4.8 if associations.trees else 3.9)
        draw_buildings([axes], source.scenery)
        writer.setup(figure, draft, DPI)
        for frame, superframe in enumerate(associations.superframes):
            for drawn in (*axes.lines, *axes.collections, *axes.texts):
                drawn.remove()
            entries = draw_frame(axes, source, associations, scheme, frame)
            axes.set_title(f"{style.shorten(scheme)}, superframe {superframe:,}")
            if frame == 0:
                style.add_legend(figure, entries)
                style.fix_layout(figure)
            writer.grab_frame()
        writer.finish()
        write_bytes(path, draft.read_bytes())
    return path
