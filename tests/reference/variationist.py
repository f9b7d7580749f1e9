"""variationist's lexical artifacts module, without the package's charts and their GIS stack."""

import importlib
import importlib.util
import sys
import types


def load_peer():
    if "variationist" not in sys.modules:
        package = types.ModuleType("variationist")
        package.__path__ = list(importlib.util.find_spec("variationist").submodule_search_locations)
        sys.modules["variationist"] = package
    return importlib.import_module("variationist.metrics.lexical_artifacts")


def assert_same_scores(ours, theirs):
    """The same tokens and columns, within 1e-9. The peer orders ties by chance."""
    assert ours.columns.tolist() == theirs.columns.tolist()
    assert sorted(ours.index) == sorted(theirs.index)
    assert ours.isna().equals(theirs.loc[ours.index].isna())
    assert (ours - theirs.loc[ours.index]).abs().max(axis=None) <= 1e-9
