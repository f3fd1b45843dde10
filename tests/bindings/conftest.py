import functools

import pytest

from tests.bindings.gcc import CompiledHeader
from tests.bindings.libraries import LIBRARIES
from tests.bindings.stub import Stub

# Their asserts are those of the tests.
pytest.register_assert_rewrite(
    "tests.bindings.exchange", "tests.bindings.roles", "tests.bindings.device_roles"
)


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Gives what gcc makes of a library's header, with some macros defined."""
    return functools.cache(
        lambda name, *defines: CompiledHeader(
            LIBRARIES[name], tmp_path_factory.mktemp(name), *defines
        )
    )


@pytest.fixture(scope="session")
def stubs(compiled):
    """Gives a library's stub, with some macros defined."""
    return functools.cache(lambda name, *defines: Stub(compiled(name, *defines)))
