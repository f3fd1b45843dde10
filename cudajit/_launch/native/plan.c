/* Taking in what Python knows about a kernel. */

#include "launch.h"

#include <stddef.h>
#include <string.h>

#define EACH_OF_PLAN(DO) \
    DO(launch_type); DO(kernel); DO(module); DO(context); DO(default_stream); DO(described)

/* Returns a name's position, or -1 with an exception. */
static int position_of(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (!strcmp(name, names[i]))
            return i;
    PyErr_Format(PyExc_ValueError, "%s is unknown to the accelerator", name);
    return -1;
}

static bool read_view(Slot *slot, PyObject *described)
{
    static const char *const layouts[] = {
        [SPAN] = "span", [RIGHT] = "right", [LEFT] = "left", [STRIDE] = "stride"};
    ViewLayout *view = slot->view = PyMem_Calloc(1, sizeof *view);
    const char *name;
    PyObject *extents, *offsets;
    unsigned long long largest;
    int layout;
    if (!view)
        return PyErr_NoMemory();
    if (!PyArg_ParseTuple(described, "sOO!nnK", &name, &extents, &PyTuple_Type, &offsets,
            &view->itemsize, &view->width, &largest)
        || (layout = position_of(name, layouts, Py_ARRAY_LENGTH(layouts))) < 0)
        return false;
    view->layout = layout;
    view->largest = largest;
    if (!read_axes(Py_NewRef(extents), view->extents, &view->rank) || view->width > 8)
        slot->kind = ENCODED; /* too large to be laid out here */
    else
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(offsets); i++)
            view->offsets[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(offsets, i));
    return !PyErr_Occurred();
}

static bool read_slot(Slot *slot, PyObject *described)
{
    static const char *const kinds[] = {
        [BOOL] = "bool", [SIGNED] = "signed", [UNSIGNED] = "unsigned", [REAL] = "real",
        [POINTER] = "pointer", [ENCODED] = "encoded", [UNTYPED] = "untyped", [STRUCT] = "struct",
        [ARRAY] = "array", [VIEW] = "view",
    };
    const char *name, *code;
    PyObject *members, *view;
    int kind;
    if (!PyArg_ParseTuple(described, "ssnnOOnnpiOOUO!O", &name, &code, &slot->offset, &slot->size,
            &slot->ctype, &slot->dtype, &slot->itemsize, &slot->alignment, &slot->is_writable,
            &slot->dlpack_code, &slot->records, &slot->encode, &slot->name, &PyTuple_Type, &members,
            &view)
        || (kind = position_of(name, kinds, Py_ARRAY_LENGTH(kinds))) < 0)
        return false;
    slot->kind = kind;
    Py_ssize_t count = PyTuple_GET_SIZE(members);
    if (count && !(slot->members = PyMem_Calloc((size_t)count, sizeof(Slot))))
        return PyErr_NoMemory();
    slot->member_count = count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_slot(&slot->members[i], PyTuple_GET_ITEM(members, i)))
            return false;
    return kind != VIEW || read_view(slot, view);
}

static void free_slots(Slot *slots, Py_ssize_t count)
{
    for (Slot *it = slots; count--; it++) {
        free_slots(it->members, it->member_count);
        PyMem_Free(it->members);
        PyMem_Free(it->view);
    }
}

static bool read_slots(Plan *self)
{
    self->fits = self->described != Py_None && Py_SIZE(self) <= MOST_SLOTS;
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++) {
        Slot *slot = &self->slots[i];
        if (!read_slot(slot, PyTuple_GET_ITEM(self->described, i)))
            return false;
        self->fits &= slot->offset + slot->size <= MOST_FRAME_BYTES;
        self->words = (int)((slot->offset + slot->size + 7) / 8);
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
        launch->config = Py_NewRef(arguments[0]);
        launch->shape = *(Shape *)(uintptr_t)shape;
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
    free_slots(((Plan *)self)->slots, Py_SIZE(self));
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
