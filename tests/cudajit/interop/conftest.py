from tests.fake.fixtures import fake_version  # noqa: F401 (only the newest fake driver)
