/* kernel[grid, block, stream, shared_bytes]. Kernel._launch_for is the reference. */

#include "launch.h"

#include <stddef.h>

/* The base of cudajit's Kernel. */
typedef struct {
    PyObject_HEAD
    PyObject *plan;
} Brackets;

static inline bool read_count(PyObject *value, unsigned least, unsigned most, unsigned *count)
{
    long long number;
    if (!(PyLong_CheckExact(value) || PyIndex_Check(value)) || !to_signed(value, &number))
        return false;
    *count = (unsigned)number;
    return number >= least && number <= most;
}

static bool read_extent(PyObject *extent, const unsigned largest[3], unsigned axes[3])
{
    axes[1] = axes[2] = 1;
    if (!PyTuple_Check(extent))
        return read_count(extent, 1, largest[0], axes);
    Py_ssize_t count = PyTuple_GET_SIZE(extent);
    bool is_read = count >= 1 && count <= 3;
    for (Py_ssize_t axis = 0; is_read && axis < count; axis++)
        is_read = read_count(PyTuple_GET_ITEM(extent, axis), 1, largest[axis], axes + axis);
    return is_read;
}

/* More than the kernel has opted in to takes a driver call, which Python makes. */
static bool read_shared_bytes(PyObject *value, PyObject *kernel, unsigned *bytes)
{
    uint64_t most;
    return to_unsigned(PyObject_GetAttr(kernel, facade.names.allowed_shared), &most)
        && read_count(value, 0, (unsigned)most, bytes);
}

/* A new reference to a stream's claim, or None for CURRENT_STREAM. */
static PyObject *read_stream(const Plan *plan, PyObject *value)
{
    if (value == Py_None || value == facade.current_stream)
        return Py_NewRef(value == Py_None ? plan->default_stream : Py_None);
    return stream_claim_of(value, plan->context);
}

static Prepared *read_key(Plan *plan, PyObject *key)
{
    Py_ssize_t count = PyTuple_CheckExact(key) ? PyTuple_GET_SIZE(key) : 0;
    Shape shape = {0};
    if (count < 2 || count > 4 || !is_open(plan->module) || !is_open_context(plan->context)
        || !read_extent(PyTuple_GET_ITEM(key, 0), plan->largest_grid, shape.grid)
        || !read_extent(PyTuple_GET_ITEM(key, 1), plan->largest_block, shape.block)
        || (uint64_t)shape.block[0] * shape.block[1] * shape.block[2] > plan->most_threads
        || (count > 3
            && !read_shared_bytes(PyTuple_GET_ITEM(key, 3), plan->kernel, &shape.shared_bytes)))
        return NULL;
    PyObject *stream = read_stream(plan, count > 2 ? PyTuple_GET_ITEM(key, 2) : Py_None);
    Prepared *self = stream ? prepared_new(plan, stream) : NULL;
    Py_XDECREF(stream);
    if (self)
        self->shape = shape;
    return self;
}

static PyObject *brackets_subscript(PyObject *self, PyObject *key)
{
    PyObject *plan = slot_get(self, offsetof(Brackets, plan));
    Prepared *launch = plan && Py_IS_TYPE(plan, &PlanType) ? read_key((Plan *)plan, key) : NULL;
    Py_XDECREF(plan);
    if (launch || !forget_refusal())
        return (PyObject *)launch;
    return PyObject_CallMethodOneArg(self, facade.names._launch_for, key);
}

static int brackets_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((Brackets *)self)->plan);
    return 0;
}

static void brackets_dealloc(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((Brackets *)self)->plan);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef brackets_members[] = {
    {"_plan", T_OBJECT_EX, offsetof(Brackets, plan), 0, NULL},
    {0},
};

PyTypeObject BracketsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit._launch.native.Brackets",
    .tp_doc = "Makes launches from the common keys, and asks _launch_for about the others.",
    .tp_basicsize = sizeof(Brackets),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_traverse = brackets_traverse,
    .tp_dealloc = brackets_dealloc,
    .tp_members = brackets_members,
    .tp_as_mapping = &(PyMappingMethods){.mp_subscript = brackets_subscript},
};
