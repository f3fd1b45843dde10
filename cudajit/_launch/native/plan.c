/* Taking in what Python knows about a kernel. */

#include "launch.h"

#include <stddef.h>
#include <string.h>

#define EACH_OF_PLAN(DO) \
    DO(launch_type); DO(kernel); DO(module); DO(context); DO(default_stream); DO(described)

static bool read_slot(Slot *slot, PyObject *described)
{
    static const char *const kinds[] = {
        [BOOL] = "bool", [SIGNED] = "signed", [UNSIGNED] = "unsigned", [REAL] = "real",
        [POINTER] = "pointer", [ENCODED] = "encoded", [UNTYPED] = "untyped",
    };
    const char *kind, *code;
    int writable; /* Buffers and tensors always are */
    if (!PyArg_ParseTuple(described, "ssnnOOnnpiOO", &kind, &code, &slot->offset, &slot->size,
            &slot->ctype, &slot->dtype, &slot->itemsize, &slot->alignment, &writable,
            &slot->dlpack_code, &slot->records, &slot->encode))
        return false;
    for (slot->kind = 0; slot->kind < Py_ARRAY_LENGTH(kinds); slot->kind++)
        if (!strcmp(kind, kinds[slot->kind]))
            return true;
    PyErr_Format(PyExc_ValueError, "no slot is of the kind %s", kind);
    return false;
}

static bool read_slots(Plan *self)
{
    self->fits = self->described != Py_None && Py_SIZE(self) <= MOST_SLOTS;
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++) {
        Slot *slot = &self->slots[i];
        if (!read_slot(slot, PyTuple_GET_ITEM(self->described, i)))
            return false;
        self->fits &= slot->offset + Py_MAX(slot->size, 8) <= MOST_FRAME_BYTES;
    }
    return true;
}

static PyObject *plan_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named))
{
    PyObject *launch_type, *kernel, *module, *context, *default_stream, *described;
    unsigned long long handle;
    int device;
    unsigned threads, block[3], grid[3];
    if (!facade.keep)
        return PyErr_Format(PyExc_RuntimeError, "connect() comes first");
    if (!PyArg_ParseTuple(arguments, "O!OO!O!O!OKi(I(III)(III))", &PyType_Type, &launch_type,
            &kernel, facade.claim_type, &module, facade.context_type, &context, facade.stream_type,
            &default_stream, &described, &handle, &device, &threads, block, block + 1, block + 2,
            grid, grid + 1, grid + 2))
        return NULL;
    if (!PyType_IsSubtype((PyTypeObject *)launch_type, &PreparedType))
        return PyErr_Format(PyExc_TypeError, "%R is no Prepared", launch_type);
    Py_ssize_t count = described == Py_None ? 0 : PyTuple_Size(described);
    Plan *self = count < 0 ? NULL : (Plan *)type->tp_alloc(type, count);
    if (!self)
        return NULL;
#define KEEP(name) self->name = Py_NewRef(name)
    EACH_OF_PLAN(KEEP);
    self->handle = (void *)(uintptr_t)handle;
    self->device = device;
    self->most_threads = threads;
    memcpy(self->largest_block, block, sizeof block);
    memcpy(self->largest_grid, grid, sizeof grid);
    if (!read_slots(self))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *plan_prepare(PyObject *plan, PyObject *const *arguments, Py_ssize_t count)
{
    uint64_t shape;
    Prepared *launch = NULL;
    if (count == 2 && is_a(arguments[0], facade.config_type)
        && to_unsigned(PyObject_GetAttr(arguments[0], facade.names.address), &shape)
        && (launch = prepared_new((Plan *)plan, arguments[1]))) {
        void *stream = launch->shape.stream;
        launch->config = Py_NewRef(arguments[0]);
        launch->shape = *(Shape *)(uintptr_t)shape;
        launch->shape.stream = stream;
    }
    else if (!PyErr_Occurred()) {
        PyErr_SetString(PyExc_TypeError, "expected a config and a stream");
    }
    return (PyObject *)launch;
}

static int plan_traverse(PyObject *self, visitproc visit, void *arg)
{
#define VISIT(name) Py_VISIT(((Plan *)self)->name)
    EACH_OF_PLAN(VISIT);
    return 0;
}

static void plan_dealloc(PyObject *self)
{
    PyObject_GC_UnTrack(self);
#define RELEASE(name) Py_XDECREF(((Plan *)self)->name)
    EACH_OF_PLAN(RELEASE);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef plan_methods[] = {
    {"prepare", (PyCFunction)(void (*)(void))plan_prepare, METH_FASTCALL,
     "prepare(config, stream) returns a launch."},
    {0},
};

PyTypeObject PlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit._launch.native.Plan",
    .tp_doc = "What a kernel's launches share.",
    .tp_basicsize = offsetof(Plan, slots),
    .tp_itemsize = sizeof(Slot),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = plan_new,
    .tp_traverse = plan_traverse,
    .tp_dealloc = plan_dealloc,
    .tp_methods = plan_methods,
};
