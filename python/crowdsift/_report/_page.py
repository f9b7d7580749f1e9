"""The template environment, and the page that holds its own style and script."""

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
    """Raise unless reports can be made. Call it early, so that a long run does not fail last."""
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
    """Fill a template and drop its indentation. Users' text holds no raw line ends by then."""
    lines = _environment().get_template(template).render(values).split("\n")
    return "\n".join(line.lstrip(" ") for line in lines)


def first_that_fits(versions: Iterable[str], most_bytes: int) -> str:
    """The first of ever smaller versions that fits. The last must be small by construction."""
    for version in versions:
        if len(version.encode()) <= most_bytes:
            return version
    raise AssertionError(f"the smallest version of a section is over {most_bytes} bytes")


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render_page(name: str, **values: object) -> str:
    """A whole page, whose policy allows its own style and script and nothing else."""
    style, script = (
        "\n".join(line.lstrip(" ") for part in parts for line in _asset(part).splitlines())
        for parts in (("page.css", f"{name}.css"), ("tables.js", f"{name}.js"))
    )
    policy = (
        f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return render(f"{name}.html", style=style, script=script, policy=policy, **values)
