import os
from pathlib import Path

import pytest
from hypothesis import settings

from golf.core.privacy import own_umask

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("GOLF_REFERENCE_DATA")
    if not folder:
        pytest.skip("GOLF_REFERENCE_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tests.support import tiny

    return tiny.save(tiny.tiny_model(), tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def own_user(monkeypatch, tmp_path_factory):
    """Reading private data narrows the umask, and training notes which code the user has chosen."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    with own_umask():
        yield
