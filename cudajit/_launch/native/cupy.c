/* Reading the arrays of CuPy's pool. The reference is ../../_interop/cupy.py. */

#include "launch.h"

typedef struct {
    PyTypeObject *pooled_type;
    PyObject *get_current_stream, *is_reused_on;
} Cupy;

/* It lives as long as the process. */
static _Atomic(const Cupy *) known_cupy;

#define GET(object, name) PyObject_GetAttr(object, facade.names.name)

static bool read_layout(PyObject *value, const Slot *slot, Array *array)
{
    uint64_t size, is_contiguous;
    if (!slot_takes_dtype_of(slot, value, &array->itemsize) || !to_unsigned(GET(value, size), &size)
        || !size || !to_unsigned(GET(value, _c_contiguous), &is_contiguous))
        return false;
    array->is_contiguous = is_contiguous;
    return !array->wants_axes
        || (read_axes(GET(value, shape), array->shape, &array->rank)
            && (is_contiguous || read_axes(GET(value, strides), array->strides, &array->rank)));
}

static PyObject *read_array(PyObject *value, const Slot *slot, int device, Array *array)
{
    PyObject *data = GET(value, data), *memory = data ? GET(data, mem) : NULL;
    if (!(memory && Py_IS_TYPE(memory, atomic_load(&known_cupy)->pooled_type)
            && is_number(GET(data, device_id), (uint64_t)device)
            && to_unsigned(GET(data, ptr), &array->address) && read_layout(value, slot, array)))
        Py_CLEAR(memory);
    Py_XDECREF(data);
    return memory;
}

static bool current_stream(const Frame *frame, void **handle)
{
    PyObject *device = FIXED(frame->plan->context, context, device);
    PyObject *stream = PyObject_CallOneArg(atomic_load(&known_cupy)->get_current_stream, device);
    uint64_t address = 0;
    bool is_read = stream && to_unsigned(GET(stream, ptr), &address);
    Py_XDECREF(stream);
    *handle = (void *)(uintptr_t)address;
    return is_read;
}

/* Python notes the answer on the memory, so it is asked once for each allocation. */
static bool is_reused_on(PyObject *memory, void *handle)
{
    if (is_number(GET(memory, _cudajit_home), (uintptr_t)handle))
        return true;
    PyObject *ask = atomic_load(&known_cupy)->is_reused_on;
    unsigned long long address = (uintptr_t)handle;
    return forget_refusal()
        && is_exactly(PyObject_CallFunction(ask, "OK", memory, address), Py_True);
}

static bool entrust(const Frame *frame, void *handle, Notice *Py_UNUSED(notice))
{
    for (Py_ssize_t i = 0; i < frame->borrowed_count; i++)
        if (!is_reused_on(frame->borrowed[i].owner, handle))
            return false;
    return true;
}

static const Producer producer = {read_array, current_stream, entrust, NULL};

PyObject *cupy_add(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyTypeObject *type, *pooled_type;
    PyObject *get_current_stream, *is_reused_on;
    if (!PyArg_ParseTuple(arguments, "O!O!OO", &PyType_Type, &type, &PyType_Type, &pooled_type,
            &get_current_stream, &is_reused_on))
        return NULL;
    Cupy *cupy = PyMem_RawMalloc(sizeof *cupy);
    if (!cupy)
        return PyErr_NoMemory();
    *cupy = (Cupy){(PyTypeObject *)Py_NewRef(pooled_type), Py_NewRef(get_current_stream),
        Py_NewRef(is_reused_on)};
    atomic_store(&known_cupy, cupy);
    return producer_add(type, &producer) ? Py_NewRef(Py_None) : NULL;
}
