"""An override applies where it was written for, and a wrong one is a clear error."""

import pytest

from cudajit_bindings._runtime.search import Search
from generator.binding.handlers import HANDLERS
from generator.errors import GeneratorError
from generator.library import Library, Loader, Override, load_libraries
from generator.roles.role import KEYS
from tests.generator.toy import TOML, Toy
from tests.support.checkouts import ROOT

HEADER = "toyResult toyList(int *items, size_t *count);"


def override(roles, signature="toyList(int *, size_t *)", key="signatures"):
    return f'[[override]]\nreason = "Because."\n{key} = ["{signature}"]\n{roles}\n'


TWO_CALLS = 'roles.items = { role = "array_out", count = "count" }'


def test_it_applies_however_its_signature_is_spaced(tmp_path):
    toy = Toy(tmp_path, HEADER, override(TWO_CALLS, "toyList( int*,size_t * )"), pinned=True)
    assert toy.wrappers["toyList"].signature == "() -> list[int]"


@pytest.mark.parametrize(
    "header",
    [
        "toyResult toyList(long long *items, size_t *count);",
        "toyResult toyList(int *items, size_t *count, int flags);",
        "toyResult toyList(int *items, size_t *n);",
    ],
)
def test_it_does_not_apply_to_another_signature(header, tmp_path):
    assert Toy(tmp_path, header, override(TWO_CALLS)).roles("toyList")[0] == "raw"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (override("", "toyGone(int *)"), r"toyGone\(int \*\) is not declared"),
        (override("", "toyList(int *)"), r"is now toyList\(int \*, size_t \*\)"),
        (override('roles.things = "out"'), "has no parameter things"),
        (override('roles.items = { role = "array", count = "n" }'), "has no parameter n"),
        (override('false_on = "TOY_ERROR_LATE"'), "TOY_ERROR_LATE is not declared"),
        (override("", "toyNo*", "functions"), r"no function matches toyNo\*"),
        (override('roles."x*" = "out"', "toy*", "functions"), "no parameter for any"),
        (override('types = ["int *", "char *"]\nroles.items = "out"'), r"of type char \*"),
        ('presets."toy*" = { version = 1 }', "no toy. has both the field version"),
        ('left_out = ["toyGone"]', "toyGone is not skipped"),
        ('left_out = ["toy*"]', r"toy\* is not skipped"),  # it unbinds nothing
        ('never_bound = ["toyGone"]', "no function is toyGone"),
        ('field_roles."toy*.name" = "text"', "name is not declared"),
        ('flags = ["toyBits"]', "toyBits is not declared"),
        ('describe_status = "toyExplain"', "toyExplain is not declared"),
        ('counted_fields.toyBox = { items = "n" }', r"toyBox\.items is not declared"),
    ],
)
def test_what_matches_nothing_fails_the_pinned_release_alone(toml, message, tmp_path):
    assert "toyList" in Toy(tmp_path, HEADER, toml).wrappers
    with pytest.raises(GeneratorError, match=message):
        Toy(tmp_path, HEADER, toml, pinned=True)


def test_the_report_tells_of_an_override_that_a_new_signature_has_lost(tmp_path):
    header, toml = "toyResult toyPoll(int x, int flags);", 'false_on = "TOY_ERROR_BUSY"'
    report = Toy(tmp_path, header, override(toml, "toyPoll(int)")).report
    assert "what was written for toyPoll(int) is not applied" in report
    assert 'add "toyPoll(int, int)" to its older_signatures' in report
    toml += '\nolder_signatures = ["toyPoll(int, int)"]'
    assert "toyPoll" not in Toy(tmp_path, header, override(toml, "toyPoll(int)")).report


def test_a_pattern_settles_a_family_and_a_signature_makes_the_exception(tmp_path):
    header = (
        "toyResult toyA(void *p), toyB(const void *q, void **p), toyC(void *p), other(void *p);"
    )
    family = 'types = ["void *", "const void*"]\nroles."*" = "address"'
    toml = override('roles.p = "memory"', "toyC(void *)") + override(family, "toy*", "functions")
    toy = Toy(tmp_path, header, toml, pinned=True)
    found = [toy.roles(name) for name in ("toyA", "toyB", "toyC", "other")]
    assert found == [["address"], ["address", "raw"], ["memory"], ["raw"]]


def test_every_role_has_a_handler():
    assert HANDLERS.keys() == KEYS.keys()


def test_an_older_signature_need_not_match(tmp_path):
    toml = override(TWO_CALLS, "toyGone(int *)", key="older_signatures")
    assert Toy(tmp_path, HEADER, toml, pinned=True).roles("toyList") == ["raw", "raw"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (override('roles.items = "output"'), "unknown role 'output'. The roles are value,"),
        (override('roles.items = { role = "out", count = "count" }'), "out has no key 'count'"),
        (override('roles.items = "array"'), "array needs count or length"),
        (override('roles.items = { role = "in", optional = "yes" }'), "must be true or false"),
        (override('roles.items = { role = "array", length = "1 +" }'), "not a Python expression"),
        (override('roles.items = { role = "out", on_failure = "no" }'), "one of also, only"),
        ('[[override]]\nsignatures = ["f()"]', "a key is missing: 'reason'"),
        ('[[override]]\nreason = "R."', "needs signatures, older_signatures or functions"),
        ('uses = ["toys"]', "uses: 'toys' is none of toy"),
        ('uses = ["toy"]', "use each other"),
        ('status_field = "code"', "a struct whose status_field is one"),
        ("linux_only = 1", "linux_only must be a boolean"),
        ('colour = "red"', "unknown key 'colour'"),
        ("flags = [", r"toy\.toml: "),
        ('[override]\nreason = "One bracket."', r"must begin with \[\[override\]\]"),
        ('[[override]]\nreason = "R."\nsignatures = [1]', "must be a list of strings"),
        ('values.TOY_A = "int"', "values must be a table of tables of strings"),
        ('accepts.toyA = "toyB"', "accepts must be a table of lists of strings"),
    ],
)
def test_a_malformed_file_is_refused(toml, message, tmp_path):
    with pytest.raises(GeneratorError, match=message):
        Toy(tmp_path, HEADER, toml)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("my-toy", TOML, "cannot be called my-toy"),
        ("import", TOML, "cannot be called import"),
        ("_runtime", TOML, "cannot be called _runtime"),
        ("toy", TOML.replace("variable", "env"), "loader: unknown key 'env'"),
        ("toy", TOML.replace('header = "toy.h"', ""), "a key is missing: 'header'"),
        ("toy", TOML.replace(" }", ', linux = "libtoy.so" }'), "linux must be a list of strings"),
    ],
)
def test_a_library_that_could_not_be_imported_is_refused(name, text, message, tmp_path):
    (tmp_path / f"{name}.toml").write_text(text)
    with pytest.raises(GeneratorError, match=message):
        load_libraries(tmp_path)


def test_the_loaders_keys_are_those_of_the_runtime():
    assert tuple(Loader.__annotations__) == Search._fields


def test_a_role_that_does_not_fit_skips_the_function_or_fails_the_pin(tmp_path):
    header, toml = "toyResult toySet(int x);", override('roles.x = "out"', "toySet(int)")
    assert (
        "skipped toySet: an override takes int for a pointer" in Toy(tmp_path, header, toml).report
    )
    with pytest.raises(GeneratorError, match=r"toySet.*takes int for a pointer"):
        Toy(tmp_path, header, toml, pinned=True)


def test_the_manual_describes_every_role_and_key():
    manual = (ROOT / "docs/overrides.md").read_text()
    loader = {f"loader.{key}" for key in Loader.__annotations__}
    keys = {*Library.__annotations__, *Override.__annotations__, *loader}
    words = {*KEYS, *(key for keys in KEYS.values() for key in keys), *keys}
    missing = {word for word in words if f"`{word}`" not in manual}
    assert missing == {"name", "path", "origin", "loader", "override"}


def test_a_comment_may_tell_the_type_of_an_attribute(tmp_path):
    header = """
    typedef enum {
        TOY_A, /**< (value type = short) The first. */
        /** The second.
         * int64_t, default 0
         */
        TOY_B,
        /** An array of
         * int32_t values
         */
        TOY_C
    } toyKey;
    toyResult toyGet(toyKey key, void *value);"""
    role = 'roles.value = { role = "attribute_out", key = "key" }'
    toy = Toy(tmp_path, header, override(role, "toyGet(toyKey, void *)"))
    assert toy.output.libraries["toy"].value_tables[0].untyped == ("TOY_C",)
    library = toy.load("toyResult toyGet(toyKey k, void *v) { *(short *)v = -1; return 0; }")
    assert (library.toyGet(library.TOY_A), library.toyGet(library.TOY_B)) == (-1, 0xFFFF)
