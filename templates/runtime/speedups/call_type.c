/* The Call type: how one is made from a description. */

#include "call.h"

#include <string.h>

PyObject *handle_name;

static const char *const role_names[] = {
    "number", "enum", "handle", "identifier", "address", "memory", "writable memory",
    "out", "out enum", "out handle",
};

static const Format formats[] = {
    {"int8", INT8_MIN, INT8_MAX, 1},    {"uint8", 0, UINT8_MAX, 1},
    {"int16", INT16_MIN, INT16_MAX, 2}, {"uint16", 0, UINT16_MAX, 2},
    {"int32", INT32_MIN, INT32_MAX, 4}, {"uint32", 0, UINT32_MAX, 4},
    {"int64", INT64_MIN, INT64_MAX, 8}, {"uint64", 0, UINT64_MAX, 8},
    {"float32", 0, 0, 4},               {"float64", 0, 0, 8},
};

static int refuse(PyObject *description)
{
    PyErr_Format(PyExc_ValueError, "%R describes no parameter", description);
    return -1;
}

/* Reads (role, format), with a class or the position of a length after them if the role has one. */
static int describe(const Call *call, Parameter *parameter, PyObject *description)
{
    const char *role, *format;
    PyObject *detail = NULL;
    if (!PyTuple_Check(description))
        return refuse(description);
    if (!PyArg_ParseTuple(description, "ss|O", &role, &format, &detail))
        return -1;
    while (strcmp(role, role_names[parameter->role]))
        if (parameter->role++ == OUT_HANDLE)
            return refuse(description);
    for (size_t i = 0; i < Py_ARRAY_LENGTH(formats); i++)
        if (!strcmp(format, formats[i].name))
            parameter->format = formats[i];
    if (!parameter->format.size || (!parameter->format.high && parameter->role != OUT))
        return refuse(description);
    parameter->length = NO_LENGTH;

    bool is_handle = parameter->role == HANDLE || parameter->role == OUT_HANDLE;
    if (is_handle || parameter->role == ENUM || parameter->role == OUT_ENUM) {
        if (!detail || !PyType_Check(detail))
            return refuse(description);
        parameter->type = (PyTypeObject *)Py_NewRef(detail);
        if (is_handle)
            return (parameter->offset = slot_offset(detail, "_value")) < 0 ? -1 : 0;
        if (!PyType_IsSubtype(parameter->type, &PyLong_Type))
            return refuse(description);
        return (parameter->members = PyObject_GetAttrString(detail, "_value2member_map_")) ? 0 : -1;
    }
    if (detail) {
        parameter->length = PyLong_AsSsize_t(detail);
        if (!is_memory(parameter) || parameter->length < 0 || parameter->length >= call->count)
            return refuse(description);
    }
    return 0;
}

static PyObject *call_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named))
{
    PyObject *function, *entry, *error, *descriptions;
    unsigned false_on;
    if (!PyArg_ParseTuple(arguments, "O!O!OO!I", &PyFunction_Type, &function, &EntryType, &entry,
                          &error, &PyTuple_Type, &descriptions, &false_on))
        return NULL;
    if (PyTuple_GET_SIZE(descriptions) > MOST_PARAMETERS)
        return PyErr_Format(PyExc_ValueError, "more than %d parameters", MOST_PARAMETERS);
    Call *call = (Call *)type->tp_alloc(type, 0);
    if (!call)
        return NULL;
    call->head.vectorcall = call_with_values;
    call->head.function = Py_NewRef(function);
    call->entry = Py_NewRef(entry);
    call->error = Py_NewRef(error);
    call->false_on = false_on;
    call->count = PyTuple_GET_SIZE(descriptions);
    for (Py_ssize_t i = 0; i < call->count; i++) {
        if (describe(call, &call->parameters[i], PyTuple_GET_ITEM(descriptions, i)) < 0) {
            Py_DECREF(call);
            return NULL;
        }
        call->inputs += call->parameters[i].role < OUT;
        if (is_memory(&call->parameters[i]))
            call->head.vectorcall = call_with_memory;
    }
    while (call->first_output < call->count && call->parameters[call->first_output].role < OUT)
        call->first_output++;
    PyObject *defaults = PyFunction_GET_DEFAULTS(function); /* all of them None */
    call->required = call->inputs - (defaults ? PyTuple_GET_SIZE(defaults) : 0);
    call->results = call->count - call->inputs + (false_on != 0);
    return (PyObject *)call;
}

static int call_traverse(PyObject *self, visitproc visit, void *arg)
{
    Call *call = (Call *)self;
    Py_VISIT(call->head.function);
    Py_VISIT(call->error);
    for (Py_ssize_t i = 0; i < call->count; i++) {
        Py_VISIT(call->parameters[i].type);
        Py_VISIT(call->parameters[i].members);
    }
    return 0;
}

static void call_dealloc(PyObject *self)
{
    Call *call = (Call *)self;
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    Py_DECREF(call->head.function);
    Py_DECREF(call->entry);
    Py_DECREF(call->error);
    for (Py_ssize_t i = 0; i < call->count; i++) {
        Py_XDECREF(call->parameters[i].type);
        Py_XDECREF(call->parameters[i].members);
    }
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject CallType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit_bindings._runtime.speedups.Call",
    .tp_basicsize = sizeof(Call),
    .tp_new = call_new,
    .tp_dealloc = call_dealloc,
    .tp_traverse = call_traverse,
    STAND_IN_SLOTS,
};

int speedups_add_calls(PyObject *module)
{
    if (!handle_name && !(handle_name = PyUnicode_InternFromString("handle")))
        return -1;
    return PyModule_AddType(module, &CallType);
}
