import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets. Where they must be present, as in CI, their absence fails."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CROWDSIFT_DATA", default))
    if not (folder / "crowdspeech").is_dir():
        reason = f"no real data in {folder}: set CROWDSIFT_DATA (see docs/development.md)"
        if os.environ.get("CROWDSIFT_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
