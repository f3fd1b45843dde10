import pytest

from cudajit_bindings import nvrtc
from tests.fake.fixtures import fake_version  # noqa: F401 (only the newest fake driver)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache."""
    root = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CUDAJIT_CACHE_DIR", str(root))
    monkeypatch.delenv("CUDAJIT_CACHE_SIZE", raising=False)
    return root / "programs"


@pytest.fixture
def runs(monkeypatch):
    """The options of each run of NVRTC from now on."""
    seen = []
    real = nvrtc.nvrtcCompileProgram

    def record(program, options):
        seen.append(options)
        return real(program, options)

    monkeypatch.setattr(nvrtc, "nvrtcCompileProgram", record)
    return seen


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file below the working folder, which is new and empty."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
