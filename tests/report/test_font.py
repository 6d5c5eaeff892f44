"""The small font of the PDFs must look like the whole one."""

from io import BytesIO

import matplotlib
import pytest

from iabsim.report import style
from iabsim.report.font import SMALL_FONT, WHOLE_FONT, font_for_pdf


@pytest.mark.parametrize(
    ("label", "font"), [("AVAST traffic ± 1", SMALL_FONT), ("Łódź", WHOLE_FONT)]
)
def test_the_font_for_a_pdf_draws_what_the_whole_one_does(label, font):
    def pixels(name):
        with matplotlib.rc_context({"font.sans-serif": [name]}):
            figure.savefig(content := BytesIO(), format="raw", dpi=60)
        return content.getvalue()

    with style.house_style():
        figure, axes = style.new_figure(label, "")
        axes.plot([-1, 1])
        style.fix_layout(figure)
        assert font_for_pdf(figure) == font
        assert pixels(font) == pixels(WHOLE_FONT)
        assert b"DejaVuSans" in style.render(figure, ".pdf")
