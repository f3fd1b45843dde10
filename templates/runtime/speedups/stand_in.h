/* What makes an object of C pass for the Python function whose calls it takes. Even __class__ is
 * the function's, so that isinstance, inspect and help treat the two alike. */

#ifndef STAND_IN_H
#define STAND_IN_H

#include "speedups.h"

/* The start of such an object. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *function, *weak_references;
} StandIn;

static inline PyObject *stand_in_getattr(PyObject *self, PyObject *name)
{
    static const char *const own[] = {"__reduce__", "__reduce_ex__", "__get__", "_reference"};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(own); i++)
        if (PyUnicode_Check(name) && !PyUnicode_CompareWithASCIIString(name, own[i]))
            return PyObject_GenericGetAttr(self, name);
    return PyObject_GetAttr(((StandIn *)self)->function, name);
}

static inline int stand_in_setattr(PyObject *self, PyObject *name, PyObject *value)
{
    return PyObject_SetAttr(((StandIn *)self)->function, name, value);
}

static inline PyObject *stand_in_repr(PyObject *self)
{
    return PyObject_Repr(((StandIn *)self)->function);
}

static inline PyObject *stand_in_bind(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner))
{
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static inline PyObject *stand_in_reduce(PyObject *self, PyObject *Py_UNUSED(protocol))
{
    return PyObject_GetAttrString(((StandIn *)self)->function, "__qualname__");
}

/* pydoc goes round __getattribute__ for this one. */
static inline PyObject *stand_in_get_doc(PyObject *self, void *Py_UNUSED(closure))
{
    return PyObject_GetAttrString(((StandIn *)self)->function, "__doc__");
}

static inline PyObject *stand_in_get_reference(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(((StandIn *)self)->function);
}

/* The part of a PyTypeObject that all stand-ins share. */
#define STAND_IN_SLOTS \
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL \
        | Py_TPFLAGS_METHOD_DESCRIPTOR, \
    .tp_weaklistoffset = offsetof(StandIn, weak_references), \
    .tp_vectorcall_offset = offsetof(StandIn, vectorcall), \
    .tp_call = PyVectorcall_Call, \
    .tp_getattro = stand_in_getattr, \
    .tp_setattro = stand_in_setattr, \
    .tp_repr = stand_in_repr, \
    .tp_descr_get = stand_in_bind, \
    .tp_methods = (PyMethodDef[]){ \
        {"__reduce__", stand_in_reduce, METH_NOARGS, NULL}, \
        {"__reduce_ex__", stand_in_reduce, METH_O, NULL}, \
        {0}}, \
    .tp_getset = (PyGetSetDef[]){ \
        {"__doc__", stand_in_get_doc, NULL, NULL, NULL}, \
        {"_reference", stand_in_get_reference, NULL, "The Python function.", NULL}, \
        {0}}

#endif
