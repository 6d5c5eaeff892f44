"""Draw the README's map of the scenario `city`: its coverage, and one superframe of a run.

python tools/city_map.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.report import style
from iabsim.report.associations import read_associations
from iabsim.report.coverage import draw_signal
from iabsim.report.scenery import draw_buildings
from iabsim.report.source import Source
from iabsim.report.topology import STILL, draw_frame

STEM = Path(__file__).parents[1] / "docs" / "figures" / "city"


def main() -> None:
    survey = Plan(iabsim.load("city")).system.survey(step_m=1.0)
    with TemporaryDirectory() as folder, style.house_style():
        source = Source(iabsim.run("city", {"evaluation.superframes": 100}, out=folder))
        associations = read_associations(source)
        scheme = next(iter(associations.stations))
        titles = [f"The backhaul tree, and the UEs under {scheme}", survey.maps["snr_db"]]
        figure, (left, right) = style.new_panels(titles, "x (m)", "y (m)", (4.2, 4.0))
        draw_buildings([left, right], source.scenery)
        entries = draw_frame(left, source, associations, scheme, STILL)
        draw_frame(right, source, associations._replace(trees=None), None, STILL)
        entries |= draw_signal(right, survey, "snr_db")
        left.set_aspect("equal")
        style.add_legend(figure, entries)
        style.save_figure(figure, STEM, [".png"])


if __name__ == "__main__":
    main()
