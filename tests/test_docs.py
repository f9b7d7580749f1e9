"""The examples in the docs run, and the docs name what exists."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import crowdsift
from crowdsift.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))}
PAGES[ROOT / "README.md"] = (ROOT / "README.md").read_text(encoding="utf-8")
EVERYTHING = "\n".join(PAGES.values())


def pages_with(marker):
    paths = [path for path, text in PAGES.items() if marker in text]
    return pytest.mark.parametrize("page", paths, ids=lambda path: path.name)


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


def test_every_public_name_is_documented():
    assert [name for name in crowdsift.__all__ if not re.search(rf"\b{name}\b", EVERYTHING)] == []


@pytest.mark.parametrize("command", ["aggregate", "audit", "evaluate"])
def test_every_flag_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    assert len(flags) > 10
    assert {flag for flag in flags if not re.search(rf"{flag}\b", EVERYTHING)} == set()
