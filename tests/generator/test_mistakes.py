"""A plausible mistake in a user's TOML file is an error that names the file and the entry."""

import pytest

from generator import pipeline
from generator.errors import GeneratorError
from generator.library import Origin, load_library

HEADER = """\
#include <stddef.h>
#define T_VERSION 3
typedef enum { T_OK, T_BUSY } tStatus;
typedef enum { T_A, T_B } tAttr;
typedef struct t *tHandle;
typedef struct { int version; int *items; int n; char name[8]; } tBox;
typedef void (*tCallback)(void *user);
const char *tDescribe(tStatus status);
tStatus tVersion(int *version);
tStatus tAdd(tHandle handle, const double *values, size_t n, float weight);
tStatus tMean(tHandle handle, double *mean);
tStatus tGet(tAttr attr, void *value);
tStatus tOn(tCallback callback, void *user, int flags);
tStatus tUse(tBox *box);
int tCount(void);
"""


def override(function, keys):
    return f'[[override]]\nreason = "Because."\nfunctions = ["{function}"]\n{keys}\n'


def counted_by(count):
    return override("tAdd", f'roles.values = {{ role = "array", count = "{count}" }}')


def calls_back_with(name):
    return override("tOn", f'roles.callback = {{ role = "callback", user_data = "{name}" }}')


GETTER = override("tGet", 'roles.value = { role = "attribute_out", key = "attr" }')
MISTAKES = {
    'describe_status = "T_OK"': "describe_status: T_OK is not a function",
    'describe_status = "tDesc*"': "tDesc* must be a name, not a pattern",
    'describe_status = "tMean"': "double *mean) must take a status, and give its text",
    'describe_status = "tCount"': "int tCount(void) must take a status",
    'version = "T_VERSION"': "version: T_VERSION is not a function",
    'version = "tMean"': "must take one or two pointers to integers",
    "same_major = true": "same_major needs version",
    'initializer = "tBox"': "initializer: tBox is not a function",
    'release_macro = "tVersion"': "release_macro: tVersion is not a constant",
    'too_small = "T_A"': "too_small: T_A is not a member of tStatus",
    'fatal = ["T_OK"]': "fatal: T_OK is not a member of tStatus other than zero",
    'hints."T_*" = "Wait."': "hints: T_* must be a name, not a pattern",
    'out_of_memory = ["tAdd"]': "out_of_memory: tAdd is not a member of tStatus",
    'flags = ["T_A"]': "flags: T_A is not an enum",
    'dtypes.tAttr = "float32"': "dtypes: tAttr is not a member of an enum",
    'dtypes.T_A = "float8"': "'float8' is no name such as float32",
    'handles = ["tAttr"]': "handles: tAttr is not a pointer's type",
    'default_handles = ["tBox"]': "default_handles: tBox is not a handle",
    'accepts.tBox = ["tHandle"]': "accepts: tBox is not a handle",
    'protocols.tHandle = "handle()"': "'handle()' is no method's name",
    'plain_callbacks = ["tOn"]': "plain_callbacks: tOn is not a callback's type",
    'field_roles.n = "text"': "field_roles: n is not a field with a pointer or text",
    'counted_fields.tBox = { n = "items" }': "counted_fields: tBox.n is not a pointer",
    'counted_fields.tBox = { items = "name" }': "counted_fields: tBox.name is not a number",
    "presets.tBox = { name = 1 }": "presets: name is not a field with a number",
    "presets.tBox = { version = true }": "presets must be a table of tables of strings or numbers",
    'values.tAttr = { T_A = "int" }': "values: tAttr is not an enum that any role has as its key",
    'values.tAttr = { T_OK = "int" }\n' + GETTER: "values.tAttr: T_OK is not a member of tAttr",
    'values.tAttr = { T_A = "integer" }\n' + GETTER: "T_A has the unknown type 'integer'",
    'values.tAttr = { T_A = "int[n]" }\n' + GETTER: "T_A has the unknown type 'int[n]'",
    'field_roles.name = "string"': "field_roles.name must be one of kernel_parameters",
    'initializers.tBox = "T_VERSION"': "T_VERSION is no macro with numbers in braces",
    'include_first = ["lost.h"]': "include_first: there is no lost.h",
    'companions = ["lost.h"]': "companions: there is no lost.h",
    'defines = ["-DFAST"]': "defines: write NAME or NAME=value, not '-DFAST'",
    'older_symbols = ["tAdd_v1"]': "older_symbols: tAdd_v1 is not declared",
    'options_page = "options"': "options_page: options is not declared",
    'fallback_symbol = "_12_0"': "fallback_symbol needs {} for the function's name",
    'loader.variable = "$T_LIBRARY"': "loader.variable: '$T_LIBRARY' is not a name",
    'loader.stub_probe = "tVersion"': "stub_probe and stub_status need each other",
    'loader = { stub_probe = "tMean", stub_status = 1 }': "must take one int *",
    '[loader]\npointers = "device"': "move it above the first [section]",
    override("tAdd", 'pointers = "device"'): "move it above the first [section]",
    override("tAdd", ""): "override 1: it says nothing of tAdd",
    override("tAdd", 'roles.values = "out"'): "writes to, but it is const double *values",
    override("tAdd", 'roles.values = "text"'): "for characters, but it is const double *values",
    override("tAdd", 'roles.n = "raw"'): "for pointers, but it is size_t n",
    counted_by("values"): "values cannot be filled in on its own behalf",
    counted_by("weight"): "must be an integer or point to one, but it is float weight",
    counted_by("T_VERSION"): "tAdd has no parameter T_VERSION",
    counted_by("2 * n"): "not '2 * n'. For a number or an expression, use length.",
    counted_by(""): "count is empty",
    counted_by("n") + 'roles.n = "value"': "n is filled in as the count of values",
    calls_back_with("flags"): "must be a pointer, but it is int flags",
    override("tAdd", 'roles.values = "value"'): "takes const double * for a plain value",
    override("tAdd", 'roles.values = "callback"'): "takes const double * for a callback",
    override("tAdd", 'roles.handle = { role = "fixed", equals = "0" }'): "tHandle for a number",
    override("tAdd", 'roles.values = { role = "device", dtype = "n" }'): "takes size_t for an enum",
    override("tAdd", 'roles.values = { role = "array_out", count = "n" }'): "n to be a pointer",
    override("tGet", 'roles.value = "out"'): "void has no values",
    override("tGet", 'roles.value = "scalar"'): "gives value no dtype",
    override("tGet", 'roles.value = { role = "out", type = "tBox" }'): "is no number or address",
    override("tGet", 'roles.value = { role = "attributes_out", key = "attr" }'): "the role array",
    override("tMean", 'roles.mean = { role = "attribute_out", key = "handle" }'): "for an enum",
    override("tMean", "fails_if_negative = true"): "takes tStatus for a signed number",
    override("tMean", 'false_on = "T_OK"'): "false_on: T_OK is not a member of tStatus other than",
    override("tMean", 'answers = ["T_A"]'): "answers: T_A is not a member of tStatus",
    override("tCount", 'false_on = "T_BUSY"'): "override 1: tCount returns no status",
    override("tMean", 'releases = "tAdd"'): "tMean has no parameter tAdd",
    override("tMean", 'pages = ["options"]'): "pages: options is not declared",
    override("tMean", 'older_signatures = ["tMean"]'): "'tMean' is no signature",
    override("tMean", 'older_signatures = ["tMean(int)"]\nroles.maen = "out"'): "no parameter maen",
    override("tMean", 'roles.mean = "out"').replace("Because.", ""): "reason is empty",
}


def generate(folder, toml):
    (folder / "t.toml").write_text(f'header = "t.h"\nstatus = "tStatus"\n{toml}')
    library = load_library(folder / "t.toml", Origin.USER)
    return pipeline.generate({"t.h": HEADER}, libraries=[library]).libraries["t"]


@pytest.mark.parametrize(("toml", "message"), MISTAKES.items(), ids=MISTAKES.values())
def test_it_is_explained(toml, message, tmp_path):
    with pytest.raises(GeneratorError) as error:
        generate(tmp_path, toml)
    assert message in str(error.value) and "t.toml" in str(error.value)


def test_a_file_in_another_encoding_is_explained(tmp_path):
    (tmp_path / "t.toml").write_text('header = "t.h"', "utf-16")
    with pytest.raises(GeneratorError, match=r"t\.toml is not UTF-8"):
        load_library(tmp_path / "t.toml")


def test_the_same_keys_pass_when_they_are_right(tmp_path):
    toml = """
        describe_status = "tDescribe"
        version = "tVersion"
        same_major = true
        release_macro = "T_VERSION"
        fatal = ["T_BUSY"]
        flags = ["tAttr"]
        dtypes.T_A = "float32"
        default_handles = ["tHandle"]
        plain_callbacks = ["tCall*"]
        field_roles.name = "text"
        counted_fields.tBox = { items = "n" }
        presets.tBox = { version = "T_VERSION" }
        values.tAttr = { "T_*" = "int" }
        defines = ["FAST", "LEVEL=2"]
        loader = { stub_probe = "tVersion", stub_status = 1 }
    """
    bound = generate(tmp_path, toml + GETTER + counted_by("n") + calls_back_with("user"))
    assert len(bound.wrappers) == 8
