"""Every command and example in the manual runs, on a small budget."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import write_docs

from iabsim.experiment import loading

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CAPS = {
    "training": {"episodes": 2, "superframes_per_episode": 20},
    "evaluation": {"superframes": 20},
}


def steps_of(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield language, text
        else:
            lines = text.replace("\\\n", "").splitlines()
            yield from (("sh", line) for line in lines if line.startswith("iabsim "))


@pytest.fixture
def small_budget(monkeypatch):
    """Caps every scenario's length. The evaluation keeps any superframe that the page shows."""
    build = loading.build

    def capped(given, overrides, *arguments):
        loaded = build(given, overrides, *arguments)
        smaller = {
            f"{section}.{name}": cap
            for section, caps in limits.items()
            for name, cap in caps.items()
            if getattr(getattr(loaded.scenario, section), name) > cap
        }
        return build(loaded.given, smaller, *arguments)

    limits = {section: dict(caps) for section, caps in CAPS.items()}
    monkeypatch.setattr(loading, "build", capped)
    return limits


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps_of(p))], ids=lambda page: page.name)
def test_the_page_runs_from_top_to_bottom(page, cli, tmp_path, small_budget):
    for folder in ("examples", "scenarios"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    steps, variables = list(steps_of(page)), {"__name__": "__docs__"}
    shown = re.findall(r"superframes?[ =](?:\d+:)?(\d+)", " ".join(text for _, text in steps))
    small_budget["evaluation"]["superframes"] = max([20, *(int(n) + 1 for n in shown)])
    printed = ""
    for language, text in steps:
        if language == "python":
            exec(text, variables)
            continue
        command, _, target = re.split(r" [|#] ", text)[0].partition(" > ")
        arguments = shlex.split(command, comments=True)[1:]
        if arguments[0] == "sweep" and "--jobs" not in arguments:
            arguments += ["--jobs", "1"]
        if arguments[0] in ("run", "evaluate") and page.name not in (
            "README.md",
            "report.md",
        ):
            arguments.append("--no-report")
        result = cli(*arguments)
        assert result.returncode == 0, f"{text}\n{result.stderr}"
        if target:
            Path(target.strip()).write_text(result.stdout, encoding="utf-8")
        printed += result.stdout
    if page.name == "tutorial.md":  # its runs are within the budget, so its output can be checked
        assert_shows_what_is_real(page.read_text(encoding="utf-8"), printed)


def assert_shows_what_is_real(text, printed):
    files = [*ROOT.glob("examples/*.*"), *Path().glob("runs/*/figures/*.tex")]
    real = " ".join(" ".join([printed, *(path.read_text("utf-8") for path in files)]).split())
    blocks = re.findall(r"^```(?:text|toml|py|latex)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    lines = [" ".join(line.split()) for block in blocks for line in block.splitlines()]
    assert lines
    assert [line for line in lines if line not in real] == []


def test_generated_tables_are_current():
    stale = [
        path.name for path, text in write_docs.regenerated() if path.read_text("utf-8") != text
    ]
    assert not stale, "run tools/write_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("studies", "schemes signaling --most-seeds 1 --jobs 1", "| `joint` |"),
        ("bench", "--only evaluation --scale 0.01", "| Full tracing |"),
    ],
)
def test_the_measuring_tools_run(tool, arguments, expected, cli, small_budget, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [tool, *arguments.split()])
    __import__(tool).main()
    assert expected in capsys.readouterr().out
