"""MkDocs hooks. They add the pages in the repository's root to the site, and mark the examples."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
# Each file's name in the site.
ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
    "LICENSE": "LICENSE.txt",
}


def _link_in_site(link):
    return "](" + ROOT_PAGES.get(link[1], link[1].removeprefix("docs/"))


def on_files(files, config):
    for source, name in ROOT_PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        content = re.sub(r"\]\(([^)#]*)", _link_in_site, text)
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown, **_):
    """The examples show prompts and output, which must not be coloured as code."""
    return markdown.replace("```python", "```pycon")
