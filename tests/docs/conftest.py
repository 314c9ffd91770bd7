from tests.hosts.conftest import display  # noqa: F401
