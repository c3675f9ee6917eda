"""What the docs list is there, and what is there is listed."""

import argparse
import importlib
import inspect
import re
import shlex

import pytest

from simreal_ros.cli import commands
from simreal_ros.graph.options import OPTIONS
from simreal_ros.graph.parameters import PARAMETERS
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def table(page, heading):
    """The cells of each row of the table whose first heading is this."""
    text = (ROOT / "docs" / page).read_text().partition(f"\n| {heading} |")[2].partition("\n\n")[0]
    rows = [[cell.strip() for cell in line.strip("|").split(" | ")] for line in text.splitlines()[2:]]
    assert rows, heading
    return rows


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def command_module(command):
    return importlib.import_module(f"simreal_ros.cli.{commands()[command].stem}")


def parser_of(command):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    command_module(command).add_arguments(parser)
    return parser


def flags_by_command(name, parser):
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, child in action.choices.items():
                found |= flags_by_command(f"{name} {word}", child)
        elif action.option_strings and action.dest != "help":
            switch = isinstance(action, argparse.BooleanOptionalAction)
            found.setdefault(name, set()).update(
                action.option_strings[:1] if switch else action.option_strings
            )
    return found


@pytest.mark.parametrize("module", ["simreal_ros", "simreal_ros.stats"])
def test_python_names(module):
    package, rows = importlib.import_module(module), table("api.md", f"From `{module}`")
    assert sorted(names(row[0])[0] for row in rows) == sorted(package.__all__)
    for row in rows:
        thing = getattr(package, names(row[0])[0])
        if inspect.isfunction(thing):
            offered = set(inspect.signature(thing).parameters)
        else:
            offered = {*dir(thing), *getattr(thing, "__annotations__", {})}
        assert set(names(row[1])) <= offered, row[0]


def test_flags():
    groups = {row[0]: names(row[1]) for row in table("api.md", "Group")}
    listed = {
        names(row[0])[0]: {*names(row[1]), *(flag for key in groups if key in row[1] for flag in groups[key])}
        for row in table("api.md", "Command")
    }
    found = {}
    for command in commands():
        found |= flags_by_command(command, parser_of(command))
    assert found == listed


def test_launch_arguments():
    assert {names(row[0])[0] for row in table("topics.md", "Argument")} == set(OPTIONS)


def test_topics_services_and_node_parameters():
    source = "".join(path.read_text() for path in (ROOT / "simreal_ros" / "nodes").glob("*.py"))
    source += (ROOT / "simreal_ros" / "episodes" / "bags" / "messages.py").read_text()
    for heading in ("Topic", "Service"):
        for name in (name for row in table("topics.md", heading) for name in names(row[0])):
            private = "~/" + name.partition("/")[2]
            base = name.removesuffix("/compressed").replace("camera_info", "image_raw")
            assert f'"{base}"' in source or f'"{private}"' in source, name
    settable = {node: {name for name, p in found.items() if p.settable} for node, found in PARAMETERS.items()}
    listed = {
        names(row[0])[0]: set(names(row[1])) - {"NAME_size", "run"} for row in table("topics.md", "Node")
    }
    assert listed == {node: found for node, found in settable.items() if found}


def examples(text):
    for line in re.findall(r"^ *(?:simreal|\./run) ([a-z].*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(line.removesuffix("&"), comments=True)
        if words[0] not in ("test", "lint", "benchmarks"):
            yield words


@pytest.mark.parametrize("command", commands())
def test_help_has_an_example_that_parses(command):
    found = list(examples(command_module(command).__doc__.partition("Example:")[2]))
    assert command in [words[0] for words in found]
    for name, *arguments in found:
        parser_of(name).parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    for name, *arguments in examples(page.read_text()):
        parser_of(name).parse_args(arguments)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
