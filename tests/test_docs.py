"""The examples in the docs run, and the docs name what exists."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsift
from benches.tables import TABLES
from crowdsift.aggregation.pipeline._registry import METHODS
from crowdsift.cli import main

ROOT = Path(__file__).resolve().parents[1]
PATHS = [*sorted(ROOT.glob("docs/**/*.md")), ROOT / "README.md", ROOT / "CONTRIBUTING.md"]
PAGES = {path: path.read_text(encoding="utf-8") for path in PATHS}


def pages_with(marker):
    paths = [path for path, text in PAGES.items() if marker in text]
    return pytest.mark.parametrize("page", paths, ids=lambda path: str(path.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pages_with("```python")
def test_python_examples_give_what_they_show(page, request):
    names = {"DATA": request.getfixturevalue("data_dir")} if "DATA /" in PAGES[page] else {}
    assert all(">>>" in block for block in re.findall(r"```python(.*?)```", PAGES[page], re.S))
    flags = doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(str(page), False, globs=names, optionflags=flags, encoding="utf-8")
    assert result.attempted
    assert not result.failed


@pages_with("```console")
def test_commands_print_what_they_show(page, capfd):
    for block in re.findall(r"```console\n\$ crowdsift (.*?)```", PAGES[page], re.S):
        command, shown = block.split("\n", 1)
        assert main(shlex.split(command)) == 0
        printed = "".join(capfd.readouterr())
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pages_with("](")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_one_entry_for_each_public_name():
    """A line such as `::: crowdsift.audit` puts that docstring, or a whole module, on the site."""
    public = [f"crowdsift.{name}" for name in crowdsift.__all__]
    public += [f"crowdsift.compat.{name}" for name in crowdsift.compat.__all__]
    reference = "".join(text for path, text in PAGES.items() if path.parent.name == "reference")
    assert sorted(re.findall(r"^::: (\S+)$", reference, re.M)) == sorted(public)


@pytest.mark.parametrize("command", ["aggregate", "audit", "evaluate", "rank"])
def test_every_flag_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    assert len(flags) > 10
    page = PAGES[ROOT / "docs" / "commands.md"]
    assert {flag for flag in flags if not re.search(rf"{flag}(?![\w-])", page)} == set()


@pytest.mark.parametrize("pages", [["commands.md"], ["methods.md", "labels.md", "kinds.md"]])
def test_every_method_is_documented(pages):
    text = "".join(PAGES[ROOT / "docs" / page] for page in pages)
    assert [name for name in METHODS if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    "table", [it for it in TABLES if it.is_in_docs], ids=lambda table: table.place
)
def test_the_benchmarks_print_the_tables_of_the_docs(table):
    page, anchor = table.place.split("#")
    sections = re.split(r"^#+ ", PAGES[ROOT / "docs" / page], flags=re.M)
    (section,) = (it for it in sections if it.lower().replace(" ", "-").startswith(f"{anchor}\n"))
    assert table.header in section


def public_objects():
    modules = [
        crowdsift,
        crowdsift.lexical_artifacts,
        *(getattr(crowdsift.compat, name) for name in crowdsift.compat.__all__),
    ]
    found = {
        id(it): (f"{module.__name__}.{name}", it)
        for module in modules[::-1]
        for name in module.__all__
        if callable(it := getattr(module, name))
    }
    return dict(found.values())


@pytest.mark.extras
@pytest.mark.parametrize("name", public_objects())
def test_every_public_docstring_has_an_example_that_runs(name):
    public = public_objects()[name]
    assert ">>>" in public.__doc__
    assert public.__name__ in inspect.getsource(public)
    members = vars(public).values() if inspect.isclass(public) else []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for documented in (public, *(it for it in members if not isinstance(it, str))):
        names = {"crowdsift": crowdsift, "pd": pd}
        runner.run(
            doctest.DocTestParser().get_doctest(documented.__doc__ or "", names, name, "", 0)
        )
    assert runner.tries
    assert not runner.failures


def test_the_compatible_classes_need_only_the_bare_import():
    code = "import crowdsift; print(crowdsift.compat.crowdkit.HRRASA())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "HRRASA()\n"
