import pytest

from tests.support.secret import write_task


@pytest.fixture(scope="session")
def secret_task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("secret"))
