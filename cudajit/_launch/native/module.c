/* The extension module, and what it is told of the façade. */

#include "launch.h"
#include "shortcut.h"

struct Facade facade;

static PyObject *part_named(PyObject *named, const char *name, PyTypeObject *type)
{
    PyObject *part = named ? PyDict_GetItemString(named, name) : NULL;
    if (part && PyObject_TypeCheck(part, type))
        return Py_NewRef(part);
    return PyErr_Format(PyExc_TypeError, "%s is missing or of the wrong type", name);
}

/* The parts live as long as the process. */
static PyObject *connect_parts(
    PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(given), PyObject *named)
{
    struct Facade found;
    PyObject *entry_of = named ? PyDict_GetItemString(named, "entry_of") : NULL;
#define READ_CLASS(name) \
    &&(found.name##_type = (PyTypeObject *)part_named(named, #name "_type", &PyType_Type))
#define READ_TABLE(name, type) &&(found.name = part_named(named, #name, &type))
#define READ_OTHER(name) READ_TABLE(name, PyBaseObject_Type)
#define FIND_CALL(name, ...) &&(found.name = PyObject_CallFunction(entry_of, "s", #name))
#define FIND_FIELD(class, field) \
    &&(found.at.class##_##field = (int)slot_offset((PyObject *)found.class##_type, #field)) >= 0
#define INTERN(name) &&(found.names.name = PyUnicode_InternFromString(#name))
    if (!(pools_start() EACH_CLASS(READ_CLASS) EACH_TABLE(READ_TABLE) EACH_OTHER_PART(READ_OTHER)
            EACH_CALL(FIND_CALL) EACH_FIELD(FIND_FIELD) EACH_NAME(INTERN)))
        return NULL;
    facade = found;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"connect", (PyCFunction)(void (*)(void))connect_parts, METH_VARARGS | METH_KEYWORDS,
     "connect(entry_of, **parts) names the classes, functions and tables that the C uses."},
    {"add_tensor_class", pytorch_add, METH_VARARGS,
     "add_tensor_class(cls, exchange_api, internals, (is_neg, is_conj, untyped_storage), "
     "(storage_cls, data_ptr, nbytes, resizable)) lets launches read the class's own instances, if "
     "they know that version of DLPack's table."},
    {"add_cupy_class", cupy_add, METH_VARARGS,
     "add_cupy_class(cls, pooled_cls, get_current_stream, is_reused_on) does the same for CuPy."},
    {0},
};

/* Gives an operator a text for help(). A documented method in its place would be slower to call,
 * since subclasses would then look it up by name. `copy` must live as long as the type. */
static void describe(
    PyTypeObject *type, const char *name, struct wrapperbase *copy, const char *text)
{
    PyObject *found = PyDict_GetItemString(type->tp_dict, name);
    if (!found || !Py_IS_TYPE(found, &PyWrapperDescr_Type))
        return;
    PyWrapperDescrObject *wrapper = (PyWrapperDescrObject *)found;
    *copy = *wrapper->d_base;
    copy->doc = text;
    wrapper->d_base = copy;
}

static int fill_module(PyObject *module)
{
    PyTypeObject *types[] = {&PlanType, &PreparedType, &BracketsType, &ShortcutType, &ShareType};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            return -1;
    static struct wrapperbase call, subscript;
    describe(&PreparedType, "__call__", &call,
        "__call__($self, /, *arguments, **named)\n--\n\nQueue the kernel with these arguments.");
    describe(&BracketsType, "__getitem__", &subscript,
        "__getitem__($self, key, /)\n--\n\nReturn a launch: ``kernel[grid, block]``.");
    return 0;
}

DEFINE_MODULE("The quickest way to launch, record, copy and allocate.", fill_module, functions)
