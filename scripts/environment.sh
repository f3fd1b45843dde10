#!/bin/sh
# Finds a Python and sets up the Makefile's virtual environment. $PYTHON chooses the interpreter.
#
#   environment.sh folder                where the environment belongs
#   environment.sh create FOLDER         makes it, empty
#   environment.sh install FOLDER GROUP  installs a group of pyproject.toml, at the locked versions
#   environment.sh ready-python FOLDER   a Python that can run the GPU tests as it is, if any
#   environment.sh free-threaded-python  $PYTHON if it has no GIL, or else python3.14t
set -eu

PYTHON=${PYTHON:-}
LOCK=requirements.lock

fail() {
    echo "error: $*" >&2
    exit 1
}

is_new_enough() {
    [ "$("$1" -c 'import sys; print(sys.version_info >= (3, 11))' 2>/dev/null)" = True ]
}

# Such as 3.12 or 3.14t. Nothing, if it does not run.
version_of() {
    "$1" -c 'import sys
print("%d.%d" % sys.version_info[:2] + getattr(sys, "abiflags", ""))' 2>/dev/null || true
}

find_python() {
    if [ -n "$PYTHON" ]; then
        echo "$PYTHON"
        return
    fi
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if is_new_enough $name; then
            echo $name
            return
        fi
    done
}

# A $PYTHON of another version than that of .venv gets an environment of its own.
folder() {
    if [ -n "$PYTHON" ]; then
        is_new_enough "$PYTHON" || return 1
        wanted=$(version_of "$PYTHON")
        present=$(version_of .venv/bin/python)
        if [ "${present:-$wanted}" != "$wanted" ]; then
            echo "build/venv-$wanted"
            return
        fi
    fi
    echo .venv
}

create() {
    python=$(find_python)
    if [ -n "$python" ]; then
        "$python" -m venv --without-pip "$1"
    elif command -v uv >/dev/null; then
        uv venv -q --allow-existing --python '>=3.11' "$1"
    else
        fail 'Python 3.11 or newer is needed. Name one with PYTHON=.'
    fi
}

# Debian's Python has no ensurepip unless python3-venv is installed, but it may have a pip.
get_pip() {
    "$1" -m pip --version || "$1" -m ensurepip || "$(find_python)" -m pip --python "$1" install pip
} >/dev/null 2>&1

# With pip, unless $UV names uv or there is no pip to be had.
install_group() {
    if [ -z "${UV:-}" ] && get_pip "$1"; then
        # Older ones lack --group.
        "$1" -m pip install -q -c $LOCK 'pip>=25.1' && "$1" -m pip install -q -c $LOCK --group "$2"
    else
        "${UV:-uv}" pip install -q --python "$1" -c $LOCK --group "$2"
    fi
}

# The paths are relative, so that the checkout can be moved.
put_checkout_on_path() {
    "$1" -c 'import os, sysconfig
site = sysconfig.get_path("purelib")
with open(os.path.join(site, "checkout.pth"), "w") as file:
    for folder in (".", "generated"):
        print(os.path.relpath(folder, site), file=file)'
}

install() {
    echo "Installing the \"$2\" dependencies in $1" >&2
    install_group "$1/bin/python" "$2" ||
        fail "cannot install them. That takes the network, and pip or uv (on Debian, pip comes" \
            "with python3-venv). If you have changed them in pyproject.toml, run: make lock"
    put_checkout_on_path "$1/bin/python"
}

# An environment that exists comes first, unless $PYTHONPATH offers the dependencies.
ready_python() {
    if [ -n "${PYTHONPATH:-}" ] || [ ! -x "$1/bin/python" ]; then
        python=$(find_python)
        if "$python" -c 'import cffi, cuda.pathfinder, numpy, pytest' >/dev/null 2>&1; then
            echo "$python"
        fi
    fi
}

free_threaded_python() {
    case $(version_of "$PYTHON") in
    *t) echo "$PYTHON" ;;
    *) echo python3.14t ;;
    esac
}

case ${1:-}:$# in
folder:1) folder ;;
create:2) create "$2" ;;
install:3) install "$2" "$3" ;;
ready-python:2) ready_python "$2" ;;
free-threaded-python:1) free_threaded_python ;;
*) fail "unknown command: $*. The top of $0 lists them." ;;
esac
