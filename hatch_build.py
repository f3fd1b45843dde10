"""Generates the bindings while a wheel is built, and compiles the accelerator if it can.

CUDAJIT_CUDA or CUDAJIT_HEADERS picks the headers, and CUDAJIT_LIBRARIES adds libraries.
CUDAJIT_DOCSTRINGS=0 leaves the headers' prose out.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parent))

from generator.errors import GeneratorError

_LAUNCH = Path(__file__).resolve().parent / "cudajit" / "_launch" / "native"


class GenerateBindings(BuildHookInterface):  # type: ignore[type-arg]
    _scratch: str | None = None

    def dependencies(self) -> list[str]:
        """Has the installer bring NVIDIA's wheels, as only it knows its command line's options."""
        from generator.selection import select
        from generator.toolkit import releases

        if os.environ.get("CUDAJIT_HEADERS"):
            return []
        with _no_traceback():
            libraries = select(os.environ.get("CUDAJIT_LIBRARIES"))
            return releases.build_requirements(os.environ.get("CUDAJIT_CUDA"), libraries)

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        from generator import commands
        from generator.toolkit import releases
        from generator.write import PACKAGE, STUBS

        # An editable install imports from generated/. A wheel must not change what is there.
        if version != "editable":
            self._scratch = tempfile.mkdtemp(prefix="cudajit-")
        with _no_traceback():
            cuda = os.environ.get("CUDAJIT_CUDA")
            cuda = cuda and (releases.installed_release(cuda) or cuda)
            headers, libraries = map(os.environ.get, ("CUDAJIT_HEADERS", "CUDAJIT_LIBRARIES"))
            commands.generate(cuda, headers, self._scratch, listing=False, libraries=libraries)
        for name in (PACKAGE, STUBS):
            if self._scratch and Path(self._scratch, name).exists():
                build_data["force_include"][str(Path(self._scratch, name))] = name
        package = Path(self._scratch or Path(self.root, "generated"), PACKAGE)
        if _accelerate(package) and self._scratch:
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch)


def _accelerate(package: Path) -> bool:
    """Says whether it was built. If not, the build has said why."""
    # With -m, Python looks in the working folder first. -B keeps bytecode out of the wheel.
    command = [sys.executable, "-B", "-m", f"{package.name}._runtime.speedups", str(_LAUNCH)]
    environment = os.environ | {"PYTHONSAFEPATH": ""}
    run = subprocess.run(
        command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, check=False
    )
    return run.returncode == 0 and bool(run.stdout)


@contextmanager
def _no_traceback() -> Iterator[None]:
    try:
        yield
    except GeneratorError as error:
        raise SystemExit(f"error: {error}") from None
