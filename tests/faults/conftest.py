import pytest

from tests.fake.fixtures import *  # noqa: F403

pytest.register_assert_rewrite("tests.faults.trial")
