import pytest

from tests.fake.fixtures import fake_version  # noqa: F401 (only the newest fake driver)

pytest.register_assert_rewrite("tests.cudajit.ownership.faults.trial")
