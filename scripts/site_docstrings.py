"""A Griffe extension that prepares the docstrings and signatures for the site's reference."""

import re

import griffe

_EXAMPLE = re.compile(r"^( *)>>> .*(?:\n.+)*", re.M)
_SEVERAL_NAMES = re.compile(r"^ +\w+(?:, \w+)+:", re.M)


class PrepareForSite(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            # Markdown takes `>>>` for a quote.
            text = _EXAMPLE.sub(r"\1```pycon\n\g<0>\n\1```", obj.docstring.value)
            # In "low, high: ...", Griffe takes what follows an ordinary space for a type.
            obj.docstring.value = _SEVERAL_NAMES.sub(lambda it: it[0].replace(", ", ",\xa0"), text)

    def on_function(self, *, func, **_):
        """Shows the value of a default that is one of our constants, and not its name."""
        for parameter in func.parameters:
            default = parameter.default
            if isinstance(default, griffe.ExprName) and default.name.isupper():
                path = default.canonical_path
                if path.startswith("crowdsift."):
                    parameter.default = func.modules_collection[path].value
