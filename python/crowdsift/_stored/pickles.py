"""The state of a pickled aggregator: its parameters, and its results as plain values."""

import numpy as np

from crowdsift._stored import versions
from crowdsift._stored.models import Entries, from_version_1
from crowdsift.errors import InputError


def state_of(attributes: Entries) -> Entries:
    if "_history" in attributes:
        attributes = attributes | {"_history": dict(attributes["_history"])}
    return {"version": versions.PICKLED_AGGREGATOR, "attributes": attributes}


def attributes_of(state: Entries) -> Entries:
    """The attributes as today's classes have them."""
    version, attributes = state["version"], dict(state["attributes"])
    if version > versions.PICKLED_AGGREGATOR:
        raise InputError(f"this pickle {versions.too_new(version, versions.PICKLED_AGGREGATOR)}")
    if version == 1 and "_state" in attributes:
        # Consensus's profiles were named "traits", and lacked the last two columns.
        own = attributes["_state"]
        own["profiles"] = np.pad(own.pop("traits"), [(0, 0), (0, 2)])
    if version < 3 and "_history" in attributes:
        attributes["_history"] = from_version_1(attributes["_history"])
    return attributes
