"""Renders the templates into a page that contains its own style sheet and script."""

import base64
import hashlib
import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from crowdsift._report import _clipping, _numbers
from crowdsift.errors import CrowdsiftError

if TYPE_CHECKING:
    from jinja2 import Environment


def require_jinja() -> None:
    """Raise if Jinja2 is missing. Call it early, so that a long run does not fail at its end."""
    try:
        import jinja2  # noqa: F401
    except ImportError:
        raise CrowdsiftError(
            "HTML reports need Jinja2, from the extra 'report': pip install 'crowdsift[report]'"
        ) from None


def _asset(name: str) -> str:
    return (files("crowdsift._report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        head=_clipping.head,
        ends=_clipping.ends,
        direction=_clipping.direction,
        whole=_numbers.whole,
        counted=_numbers.counted,
        percent=_numbers.percent,
        decimal=_numbers.decimal,
        sort_key=_numbers.sort_key,
        at=lambda share: f"{share:.2%}" if math.isfinite(share) else "0",
    )
    return environment


def render(template: str, **values: object) -> str:
    """Fill in a template and remove its indentation.

    This cannot change users' text, because the line ends in it have been escaped.
    """
    require_jinja()
    lines = _environment().get_template(template).render(values).split("\n")
    return "\n".join(line.lstrip(" ") for line in lines)


def first_that_fits(versions: Iterable[str], most_bytes: int) -> str:
    """Return the first of some shrinking versions that fits. The last one must always fit."""
    for version in versions:
        if len(version.encode()) <= most_bytes:
            return version
    raise AssertionError(f"the smallest version of a section is over {most_bytes} bytes")


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render_page(name: str, assets: str = "", /, **values: object) -> str:
    """Render a whole page. Its Content Security Policy allows only its own style and script.

    `assets` names the style sheet and script, if they are those of another page.
    """
    style, script = (
        "\n".join(line.lstrip(" ") for part in parts for line in _asset(part).splitlines())
        for parts in (("page.css", f"{assets or name}.css"), ("tables.js", f"{assets or name}.js"))
    )
    policy = (
        f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return render(f"{name}.html", style=style, script=script, policy=policy, **values)
