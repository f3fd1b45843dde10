/* The extension module, and what it is told of the façade. */

#include "launch.h"

struct Facade facade;

static PyObject *part_named(PyObject *named, const char *name, PyTypeObject *type)
{
    PyObject *part = named ? PyDict_GetItemString(named, name) : NULL;
    if (part && (!type || PyObject_TypeCheck(part, type)))
        return Py_NewRef(part);
    return PyErr_Format(PyExc_TypeError, "%s is missing or of the wrong type", name);
}

/* The parts live as long as the process. */
static PyObject *connect_parts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(given), PyObject *named)
{
    struct Facade found;
#define READ(name, type) \
    if (!(found.name = part_named(named, #name, type))) \
        return NULL;
#define FIND(class, field) \
    if ((found.at.class##_##field = (int)slot_offset(found.class##_type, #field)) < 0) \
        return NULL;
#define INTERN(name) \
    if (!(found.names.name = PyUnicode_InternFromString(#name))) \
        return NULL;
    EACH_PART(READ)
    EACH_FIELD(FIND)
    EACH_NAME(INTERN)
    facade = found;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"connect", (PyCFunction)(void (*)(void))connect_parts, METH_VARARGS | METH_KEYWORDS,
     "connect(**parts) names the classes, functions and tables that launches use."},
    {"add_tensor_class", tensor_add_class, METH_VARARGS,
     "add_tensor_class(cls, exchange_api, is_neg, is_conj, untyped_storage, storage_cls, data_ptr, "
     "nbytes, resizable) lets launches read the class's own instances, if they know that version "
     "of DLPack's table."},
    {0},
};

static int fill_module(PyObject *module)
{
    if (PyModule_AddType(module, &PlanType) < 0 || PyModule_AddType(module, &PreparedType) < 0)
        return -1;
    return PyModule_AddType(module, &BracketsType);
}

DEFINE_MODULE("The quickest way to launch.", fill_module, functions)
