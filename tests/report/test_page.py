"""The page as a file and in a browser, for a run whose names are all markup."""

import json
import re
import shutil
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import msgpack
import pandas as pd
import pytest

from iabsim.report.page import write_report

SCHEME = "_<b>&$\\x$<!--<script>"
NAME = '"></script><i>$x^$</i>{{7*7}}'
KIND = "<u>$\\frac$"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def folder(tiny_run, tmp_path_factory):
    folder = shutil.copytree(tiny_run.path, tmp_path_factory.mktemp("marked") / "run")
    (folder / "schemes/hl").rename(folder / "schemes" / SCHEME)
    for path in (*folder.glob("*.csv"), folder / "summary.json", folder / "scenario.toml"):
        text = path.read_text().replace("\nhl,", f"\n{SCHEME},").replace('"hl"', json.dumps(SCHEME))
        path.write_text(text.replace('"tiny"', json.dumps(NAME)))
    own = folder / "schemes/maddqn"
    overhead, trace = own / "evaluation-overhead.json", own / "evaluation-trace.msgpack"
    overhead.write_text(overhead.read_text().replace('"access-request"', json.dumps(KIND)))
    trace.write_bytes(trace.read_bytes().replace(*map(msgpack.packb, ("access-request", KIND))))
    (own / "evaluation-trace.index").unlink()
    with matplotlib.rc_context({"text.usetex": True}):  # a user's own setting, which needs LaTeX
        write_report(folder)
        assert matplotlib.rcParams["text.usetex"]
    return folder


@pytest.fixture(scope="module")
def document(folder):
    return Document((folder / "report.html").read_text(encoding="utf-8"))


def test_names_stay_text_in_the_page(document):
    assert {NAME, SCHEME, KIND} <= set(document.texts)
    tags = [tag for tag, _ in document.tags]
    assert not {"b", "i", "u"} & set(tags)
    assert tags.count("script") == 2


@pytest.mark.parametrize(
    ("figure", "name"),
    [("over-time", SCHEME), ("topology", SCHEME), ("overhead-by-kind", KIND), ("ladder", KIND)],
)
def test_names_stay_text_in_the_figures(folder, figure, name):
    svg = ElementTree.parse(folder / "figures" / f"{figure}.svg")
    assert any(name in text.text for text in svg.iter("{http://www.w3.org/2000/svg}text"))


def test_the_page_needs_no_other_file(folder, document):
    links = [own[key] for _, own in document.tags for key in ("src", "href") if key in own]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"//\w|url\(|@import", "".join(document.texts))
    images = [b64decode(link.partition(",")[2]) for link in links if link.startswith("data:")]
    assert sorted(images) == sorted(path.read_bytes() for path in folder.glob("figures/*.svg"))
    assert not any(re.search(rb'href="[^#]', image) for image in images)


def test_each_figure_is_a_vector_pdf_without_type_3_fonts(folder):
    pdfs = {path.stem: path.read_bytes() for path in folder.glob("figures/*.pdf")}
    assert set(pdfs) - {"snr", "sinr"} == {
        *("learning", "over-time", "per-ue", "against-overhead", "access-backhaul"),
        *("topology", "ladder", "ladder-node", "overhead-by-kind"),
    }
    for pdf in pdfs.values():
        assert pdf.startswith(b"%PDF")
        assert not re.search(rb"/Subtype /(Type3|Image)", pdf)


def test_the_comparison_gives_each_schemes_mean(folder, document):
    means = pd.read_csv(folder / "superframes.csv").groupby("scheme").throughput_gbps.mean()
    texts = [text for text in document.texts if text]
    for scheme, mean in means.items():
        assert texts[texts.index(scheme) + 1] == f"{mean:.1f}"


DRIVER = """<script>
const part = (tag) => document.querySelector(`#animation ${tag}`), seen = {};
const before = part("canvas").toDataURL();
part("select").selectedIndex = 1;
part("input").value = 7;
part("input").dispatchEvent(new Event("input"));
seen.scheme = part("select").value;
seen.status = part("output").textContent;
seen.isRedrawn = part("canvas").toDataURL() !== before;
part("button").click();
setTimeout(() => part("button").click(), 700);
setTimeout(() => {
  seen.pausedAt = part("input").valueAsNumber;
  seen.areImagesShown = [...document.images].every((image) => image.naturalWidth > 0);
  seen.overflow = document.documentElement.scrollWidth - innerWidth;
  document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen));
}, 2000);
</script>"""


def test_the_animation_plays_in_a_narrow_browser(folder, browse):
    seen = browse((folder / "report.html").read_text("utf-8") + DRIVER)
    rows = pd.read_csv(folder / "associations.csv").query("scheme == @SCHEME and superframe == 7")
    assert seen.pop("overflow") <= 0
    assert seen == {
        "scheme": SCHEME,
        "status": f"Superframe 7: {rows.cell.count()} of 6 attached",
        "isRedrawn": True,
        "pausedAt": 10,
        "areImagesShown": True,
    }


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("scenario.toml", None, "neither a run nor a sweep"),
        ("summary.json", None, "--resume"),
        ("superframes.csv", "scheme,superframe,throughput_gbps\nhl,0,1\nhl,1", "superframes.csv"),
    ],
)
def test_a_bad_folder_is_refused_and_left_alone(cli, run_copy, file, content, complaint):
    if content:
        (run_copy / file).write_text(content)
    else:
        (run_copy / file).unlink()
    before = set(run_copy.iterdir())
    done = cli("report", run_copy)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert set(run_copy.iterdir()) == before
