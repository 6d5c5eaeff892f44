"""Every command and code block of the manual is checked, and each page runs from top to bottom.

A block of any other kind than these fails:

    sh        Each line is a command, as is any that the text quotes. `Reader.command` has the rest.
    python    It is executed.
    toml      It is loaded as a scenario. After a link to an example, it is also part of that file.
    py, csv   It is a verbatim excerpt of an example that the manual runs.
    text      Each line was printed by the page's commands, or is a command itself.
    latex     Each line is in a table that the page's commands saved.
    mermaid   Each arrow is a built-in message.

A python or toml block that opens with a file's name in a comment is also saved as that file.
"""

import argparse
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
import tomllib
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from unittest.mock import MagicMock

import pytest
import typer
import write_docs

import iabsim
from iabsim.cli.app import app
from iabsim.experiment import loading
from iabsim.experiment.plan import Plan
from iabsim.iab import Message, messages

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PART = re.compile(
    r"^ *(?P<fence>```+|~~~+)(?P<kind>[^\n]*)\n(?P<block>.*?)^ *(?P=fence)"
    r"|\n\n(?P<indented>    +\S)"
    r"|`(?P<quoted>[^`\n]+)`",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"(iabsim|python|make|pip|dask|tshark) \S")
SETTING_UP = {"python -m venv .venv", "source .venv/bin/activate", r".venv\Scripts\activate"}
CAPS = {
    "training": {"episodes": 2, "superframes_per_episode": 20},
    "evaluation": {"superframes": 20},
}
COMMANDS = typer.main.get_command(app).commands
# Stable-Baselines3 is no dependency, so the recipe that needs it is parsed and loaded, but not run.
NEEDS_PPO = re.compile(r"/ppo\b")
PPO_MODULES = ("", ".common", ".common.torch_layers", ".common.utils", ".common.vec_env")


class Step(NamedTuple):
    kind: str  # of a block, or "command"
    text: str
    introduction: str = ""  # the paragraph before a block


class Parsed(BaseException):
    """Stops a tool once it has accepted its arguments."""


def read(path):
    return path.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def squeezed(text):
    return " ".join(text.split())


def steps_of(text):
    for part in PART.finditer(text):
        kind, block = part["kind"], part["block"]
        if part["indented"]:
            yield Step("indented", part["indented"])
        elif part["quoted"]:
            if COMMAND.match(part["quoted"]):
                yield Step("quoted", part["quoted"])
        elif kind == "sh" or (kind == "text" and COMMAND.match(block)):
            lines = block.replace("\\\n", "").splitlines()
            yield from (Step("command", line) for line in lines)
        else:
            yield Step(kind, block, text[: part.start()].rstrip().rpartition("\n\n")[2])


def examples_that_run():
    """The text of each file that a scenario of `examples` names, but for the PPO recipe's."""
    scenarios = "".join(read(path) for path in EXAMPLES.glob("*.toml") if path.stem != "ppo")
    named = re.compile(r'"(\w+)(?::\w+|\.csv)"').findall(scenarios)
    return [read(path) for name in named for path in EXAMPLES.glob(f"{name}.*")]


class Reader:
    """Follows one page in a scratch folder. It has a method for each kind of step."""

    def __init__(self, cli, limits):
        self._cli, self._limits = cli, limits
        self._variables, self._printed, self._most_seeds = {"__name__": "__docs__"}, "", 2
        for folder in ("examples", "scenarios"):
            shutil.copytree(ROOT / folder, folder, dirs_exist_ok=True)

    def follow(self, text):
        steps = list(steps_of(text))
        typed = " ".join(step.text for step in steps if step.kind in ("command", "python"))
        shown = [int(n) for n in re.findall(r"superframe[ =](?:\d+:)?(\d+)", typed)]
        self._limits["evaluation"]["superframes"] = max([20, *(n + 1 for n in shown)])
        if any(step.kind == "text" for step in steps):  # its output may depend on the seeds
            self._most_seeds = sys.maxsize
        for step in steps:
            assert step.kind in KINDS, f"Nothing checks a block of the kind '{step.kind}'."
            KINDS[step.kind](self, step)

    def command(self, step):
        line, _, target = step.text.partition(" > ")
        if line in SETTING_UP:
            return
        match shlex.split(line, comments=True):
            case ["iabsim", *arguments]:
                output = self._iabsim(arguments)
                if target:
                    Path(target.strip()).write_text(output, encoding="utf-8")
            case ["python", script, *arguments]:
                self._parse_only(ROOT / script, arguments)
            case ["make", goal]:
                assert f"\n{goal}:" in read(ROOT / "Makefile"), line
            case ["pip", "install", *_]:
                extras = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]
                for extra in re.findall(r"\[(.*?)\]", line):
                    assert extra in extras["optional-dependencies"], line
            case ["dask", role, *arguments]:  # parsed only: it would start a server
                import_module(f"distributed.cli.dask_{role}").main.make_context(role, arguments)
            case ["tshark", *_] as words:
                if shutil.which("tshark"):
                    assert subprocess.run(words, capture_output=True, check=True).stdout, line
            case _:
                raise AssertionError(f"Nothing checks the command: {line}")

    def quoted(self, step):
        """A sentence may name one of iabsim's commands without saying what to run it on."""
        program, name, *arguments = shlex.split(step.text)
        if program != "iabsim" or (arguments and re.match("[a-z]", arguments[0])):
            return self.command(step)
        assert name in COMMANDS, step.text
        options = {option for each in COMMANDS[name].params for option in each.opts}
        assert {word for word in arguments if word.startswith("--")} <= options, step.text
        return None

    def _iabsim(self, arguments):
        name, *rest = arguments
        if NEEDS_PPO.search(" ".join(rest)):
            given = COMMANDS[name].make_context(name, rest).params
            iabsim.load("examples/ppo.toml", loading.parse_overrides(given["settings"]))
            return ""
        if name == "sweep":  # in this process, and never on a cluster
            given = COMMANDS[name].make_context(name, list(rest)).params
            if given["scheduler"]:
                arguments = [a for a in arguments if a not in ("--scheduler", given["scheduler"])]
            arguments += ["--jobs", "1", "--seeds", min(given["seeds"], self._most_seeds)]
        if name in ("run", "evaluate"):
            arguments += ["--no-report"]
        result = self._cli(*arguments)
        assert result.returncode == 0, f"{arguments}\n{result.stderr}"
        self._printed += result.stdout + result.stderr
        return result.stdout

    def _parse_only(self, script, arguments):
        """The tools take minutes or hours, so each runs only as far as its own parser."""
        if not re.search(r"parse_args|from studies import .*\bmain\b", read(script)):
            assert not arguments, f"{script.name} takes no arguments."
            return
        parse = argparse.ArgumentParser.parse_args

        def parse_and_stop(parser):
            try:
                given = parse(parser, arguments)
            except SystemExit:
                raise AssertionError(f"{script.name} refuses {arguments}.") from None
            iabsim.load("dense", loading.parse_overrides(getattr(given, "set", [])))
            raise Parsed

        with pytest.MonkeyPatch.context() as patches, suppress(Parsed):
            patches.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
            for module in PPO_MODULES:
                patches.setitem(sys.modules, f"stable_baselines3{module}", MagicMock())
            runpy.run_path(str(script), run_name="__main__")
            raise AssertionError(f"{script.name} never parsed its arguments.")

    def _save(self, step):
        if name := re.match(r"# (\w+\.(?:py|toml))\n", step.text):
            Path(name[1]).write_text(step.text, encoding="utf-8")
        return name

    def python(self, step):
        self._save(step)
        exec(step.text, self._variables)

    def toml(self, step):
        folder = Path.cwd() if self._save(step) else Path("examples")
        Plan(loading.build(tomllib.loads(step.text), {}, "scenario", folder))
        for name in re.findall(r"\]\(\.\./examples/(\w+\.toml)\)", step.introduction):
            assert step.text in read(EXAMPLES / name), f"{name} lacks:\n{step.text}"

    def excerpt(self, step):
        as_methods = textwrap.indent(step.text.replace("\n\n\n", "\n\n"), "    ")
        forms = (step.text, as_methods)
        found = any(form in file for file in examples_that_run() for form in forms)
        assert found, f"No example has:\n{step.text}"

    def text(self, step):
        saved = map(read, Path().glob("runs/*/figures/*.tex"))
        real = squeezed(" ".join(saved) if step.kind == "latex" else self._printed)
        assert [line for line in step.text.splitlines() if squeezed(line) not in real] == []

    def mermaid(self, step):
        kinds = {each.kind for each in vars(messages).values() if isinstance(each, Message)}
        assert set(re.findall(r"[>)]\w+: ([\w-]+)", step.text)) <= kinds


KINDS = {
    "command": Reader.command,
    "quoted": Reader.quoted,
    "python": Reader.python,
    "toml": Reader.toml,
    "py": Reader.excerpt,
    "csv": Reader.excerpt,
    "text": Reader.text,
    "latex": Reader.text,
    "mermaid": Reader.mermaid,
}


@pytest.fixture
def small_budget(monkeypatch):
    """Caps every scenario's length. A test may raise the caps that it is given."""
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


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps_of(read(p)))], ids=name_of)
def test_the_page_runs_from_top_to_bottom(page, cli, small_budget):
    Reader(cli, small_budget).follow(read(page))


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```bash\niabsim run tiny\n```", "kind 'bash'"),
        ("```\niabsim run tiny\n```", "kind ''"),
        ("Run\n\n    iabsim run tiny\n", "kind 'indented'"),
        ("```sh\nls runs\n```", "Nothing checks the command"),
        ("```text\niabsim check tiniest\n```", "tiniest"),
        ("| `iabsim check tiniest` |", "tiniest"),
        ("Use `iabsim trace --frame`.", "--frame"),
        ("Use `python tools/studies.py budgets`.", "refuses"),
        ("Use `python tools/recovery.py --set control.los=1`.", "control.los"),
        ("```toml\n[control]\nlos = 1\n```", "control.los"),
        ("[It](../examples/first.toml):\n\n```toml\nseed = 2\n```", "first.toml lacks"),
        ("```py\nclass Unheard: ...\n```", "No example has"),
        ("```text\nAll is well.\n```", "All is well"),
        ("```mermaid\nUE->>SBS: hello\n```", "hello"),
    ],
)
def test_a_wrong_or_unchecked_block_fails(page, complaint, cli, small_budget):
    with pytest.raises((AssertionError, iabsim.UsageError), match=complaint):
        Reader(cli, small_budget).follow(page)


def test_the_manual_runs_every_example():
    steps = [step for page in PAGES for step in steps_of(read(page)) if step.kind == "command"]
    ran = re.findall(r"iabsim run examples/(\S+)", " ".join(step.text for step in steps))
    assert set(ran) == {path.name for path in EXAMPLES.glob("*.toml")}


def test_generated_tables_are_current():
    stale = [path.name for path, text in write_docs.regenerated() if read(path) != text]
    assert not stale, "run tools/write_docs.py"


def links_of(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", read(page)):
        yield (page.parent / file).resolve() if file else page.resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", t).lower().replace(" ", "-") for t in titles]


def test_every_page_is_in_an_index():
    indexes = (ROOT / "README.md", ROOT / "docs/studies/README.md")
    listed = {target for index in indexes for target, _ in links_of(index)}
    assert [name_of(page) for page in PAGES[1:] if page.resolve() not in listed] == []


def test_the_readmes_table_quotes_the_study():
    study = read(ROOT / "docs/studies/schemes.md")
    rows = re.findall(r"^\| (`[\w-]+`|Upper bound)[^|]*\|(.*)", read(ROOT / "README.md"), re.M)
    assert len(rows) > 1
    for scheme, figures in rows:
        measured = re.search(rf"^\| {scheme} \|(.*)", study, re.MULTILINE)[1]
        assert set(figures.split()) <= set(measured.split()), scheme


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        (
            "studies",
            "schemes loss --most-seeds 1 --jobs 1 --set topology.ues=4 --set topology.sbs=2 "
            "--set evaluation.superframes=2",
            "| Multiple of HL | Untrained |",
        ),
        ("bench", "--only evaluation --scale 0.01", "| Full tracing |"),
        (
            "symbiotic_results",
            "rho --set training.episodes=0 --set evaluation.superframes=2",
            "| Best fixed | Untrained |",
        ),
    ],
    ids=["studies", "bench", "symbiotic"],
)
def test_the_measuring_tools_run(tool, arguments, expected, cli, small_budget, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [tool, *arguments.split()])
    import_module(tool).main()
    assert expected in capsys.readouterr().out
