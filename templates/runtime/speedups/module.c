/* The extension module, and the entries through which it reaches a library. */

#include "speedups.h"

static PyObject *entry_get_address(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromVoidPtr(entry_address(self));
}

static int entry_set_address(PyObject *self, PyObject *value, void *Py_UNUSED(closure))
{
    void *address = value ? PyLong_AsVoidPtr(value) : NULL;
    if (!address && PyErr_Occurred())
        return -1;
    atomic_store(&((Entry *)self)->address, address);
    return 0;
}

static PyGetSetDef entry_attributes[] = {
    {"address", entry_get_address, entry_set_address, "0 while calls go through Python.", NULL},
    {0},
};

PyTypeObject EntryType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit_bindings._runtime.speedups.Entry",
    .tp_doc = "Where one of a library's functions is.",
    .tp_basicsize = sizeof(Entry),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_getset = entry_attributes,
};

static int fill_module(PyObject *module)
{
    return PyModule_AddType(module, &EntryType) < 0 ? -1 : speedups_add_calls(module);
}

DEFINE_MODULE("The accelerator.", fill_module, NULL)
