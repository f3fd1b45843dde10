/* The Shortcut type: how one is made, and how it matches arguments with parameters. */

#include "shortcut.h"
#include "stand_in.h"

#include <string.h>

enum { MOST_PARAMETERS = 6 };

typedef struct {
    StandIn head;
    Quick quick;
    PyObject *names, *defaults, *class; /* `defaults` are those of the last parameters */
    Py_ssize_t positional;              /* how many parameters can be given by position */
} Shortcut;

static const struct {
    const char *name;
    Quick quick;
    Py_ssize_t count;
} quicks[] = {
    {"Event.record", quick_record, 3},
    {"Buffer.copy_from", quick_copy_from, 3},
    {"Buffer.copy_to", quick_copy_to, 3},
    {"Buffer.__init__", quick_buffer, 5},
    {"empty", quick_empty, 3},
};

/* Names are compared by identity, since Python interns those that are written in code. */
static bool bind(const Shortcut *self, PyObject *const *arguments, Py_ssize_t given,
    PyObject *named, PyObject **values)
{
    Py_ssize_t count = PyTuple_GET_SIZE(self->names), unused = named ? PyTuple_GET_SIZE(named) : 0;
    Py_ssize_t required = count - PyTuple_GET_SIZE(self->defaults);
    if (given > self->positional)
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        values[i] = i < given ? arguments[i]
            : i >= required   ? PyTuple_GET_ITEM(self->defaults, i - required)
                              : NULL;
        for (Py_ssize_t k = 0; named && i >= given && k < PyTuple_GET_SIZE(named); k++) {
            if (PyTuple_GET_ITEM(named, k) == PyTuple_GET_ITEM(self->names, i)) {
                values[i] = arguments[given + k];
                unused--;
            }
        }
        if (!values[i])
            return false;
    }
    values[count] = self->class;
    return !unused;
}

static PyObject *shortcut_call(
    PyObject *object, PyObject *const *arguments, size_t count, PyObject *named)
{
    const Shortcut *self = (Shortcut *)object;
    PyObject *values[MOST_PARAMETERS + 1];
    bool is_bound = bind(self, arguments, PyVectorcall_NARGS(count), named, values);
    PyObject *result = is_bound ? self->quick(values) : DECLINED;
    if (result != DECLINED)
        return result;
    if (!forget_refusal())
        return NULL;
    return PyObject_Vectorcall(self->head.function, arguments, count, named);
}

static PyObject *shortcut_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named))
{
    PyObject *function, *names, *defaults, *class;
    const char *name;
    Py_ssize_t positional;
    if (!PyArg_ParseTuple(arguments, "O!sO!nO!O", &PyFunction_Type, &function, &name, &PyTuple_Type,
            &names, &positional, &PyTuple_Type, &defaults, &class))
        return NULL;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(quicks); i++) {
        if (strcmp(name, quicks[i].name) || PyTuple_GET_SIZE(names) != quicks[i].count)
            continue;
        Shortcut *self = (Shortcut *)type->tp_alloc(type, 0);
        if (self) {
            self->head.vectorcall = shortcut_call;
            self->head.function = Py_NewRef(function);
            self->quick = quicks[i].quick;
            self->names = Py_NewRef(names);
            self->defaults = Py_NewRef(defaults);
            self->class = Py_NewRef(class);
            self->positional = positional;
        }
        return (PyObject *)self;
    }
    return PyErr_Format(PyExc_ValueError, "there is no shortcut for %s with %R", name, names);
}

#define EACH_OF_SHORTCUT(DO) \
    DO(self->head.function); DO(self->names); DO(self->defaults); DO(self->class)

static int shortcut_traverse(PyObject *object, visitproc visit, void *arg)
{
    Shortcut *self = (Shortcut *)object;
    EACH_OF_SHORTCUT(Py_VISIT);
    return 0;
}

static void shortcut_dealloc(PyObject *object)
{
    Shortcut *self = (Shortcut *)object;
    PyObject_GC_UnTrack(object);
    PyObject_ClearWeakRefs(object);
    EACH_OF_SHORTCUT(Py_DECREF);
    Py_TYPE(object)->tp_free(object);
}

PyTypeObject ShortcutType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit._launch.native.Shortcut",
    .tp_basicsize = sizeof(Shortcut),
    .tp_new = shortcut_new,
    .tp_dealloc = shortcut_dealloc,
    .tp_traverse = shortcut_traverse,
    STAND_IN_SLOTS,
};
