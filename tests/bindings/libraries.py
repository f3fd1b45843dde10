"""The libraries of the release under test, and their bindings."""

import importlib
import importlib.util
import keyword

from tests.support.headers import real_libraries

LIBRARIES = {
    library.name: library
    for library in real_libraries()
    if importlib.util.find_spec(f"cudajit_bindings.{library.name}")
}


def bindings(name):
    return importlib.import_module(f"cudajit_bindings.{name}")


def used_by(library):
    """The names of the libraries that it uses, at any depth."""
    return [it for name in library.uses for it in (name, *used_by(LIBRARIES[name]))]


def named(package, name):
    """What a library calls `name`, which may be a type of one that it uses."""
    library = LIBRARIES[package.__name__.rpartition(".")[2]]
    homes = [package, *map(bindings, used_by(library))]
    return getattr(next((each for each in homes if hasattr(each, name)), package), name)


def python_name(c_name):
    return "c" * c_name.startswith("__") + c_name + "_" * keyword.iskeyword(c_name)
