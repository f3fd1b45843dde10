/* Reading PyTorch's tensors. The reference is ../../_interop/pytorch.py. */

#include "launch.h"

/* DLPack's DLTensor, and the table behind __dlpack_c_exchange_api__. */
typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} Tensor;

typedef struct Exchange {
    uint32_t major, minor;
    const struct Exchange *older;
    void (*allocate)(void), (*export_owned)(void), (*import_owned)(void);
    int (*describe)(void *object, Tensor *tensor);
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} Exchange;

enum { DLPACK_MAJOR = 1, DLPACK_CUDA = 2, DLPACK_COMPLEX = 5 };

typedef struct {
    PyObject *callable;
    PyCFunction direct; /* if it is written in C */
} Method;

/* DLPack tells neither of a pending negation or conjugation, nor of the storage. */
typedef struct TensorClass {
    const struct TensorClass *next;
    PyTypeObject *type, *storage_type;
    const Exchange *exchange;
    Method is_neg, is_conj, untyped_storage;
    Method data_ptr, nbytes, resizable; /* of the storage */
} TensorClass;

/* Like the classes and their tables, these live as long as the process. */
static _Atomic(const TensorClass *) classes;

static Method method_of(PyTypeObject *type, PyObject *callable)
{
    Method method = {Py_NewRef(callable), NULL};
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type)
        && PyType_IsSubtype(type, PyDescr_TYPE(callable))) {
        const PyMethodDef *definition = ((PyMethodDescrObject *)callable)->d_method;
        method.direct = definition->ml_flags == METH_NOARGS ? definition->ml_meth : NULL;
    }
    return method;
}

PyObject *tensor_add_class(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyTypeObject *type, *storage_type;
    PyObject *capsule, *is_neg, *is_conj, *untyped_storage, *data_ptr, *nbytes, *resizable;
    if (!PyArg_ParseTuple(arguments, "O!OOOOO!OOO", &PyType_Type, &type, &capsule, &is_neg,
            &is_conj, &untyped_storage, &PyType_Type, &storage_type, &data_ptr, &nbytes, &resizable))
        return NULL;
    const char *name = "dlpack_exchange_api";
    const Exchange *exchange =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->older;
    if (!exchange || !exchange->describe || !exchange->current_stream)
        Py_RETURN_NONE;
    TensorClass *class = PyMem_RawMalloc(sizeof *class);
    if (!class)
        return PyErr_NoMemory();
    *class = (TensorClass){atomic_load(&classes), (PyTypeObject *)Py_NewRef((PyObject *)type),
        (PyTypeObject *)Py_NewRef((PyObject *)storage_type), exchange, method_of(type, is_neg),
        method_of(type, is_conj), method_of(type, untyped_storage),
        method_of(storage_type, data_ptr), method_of(storage_type, nbytes),
        method_of(storage_type, resizable)};
    while (!atomic_compare_exchange_weak(&classes, &class->next, class)) {}
    Py_RETURN_NONE;
}

static PyObject *ask(const Method *method, PyObject *object)
{
    return method->direct ? method->direct(object, NULL)
                          : PyObject_CallOneArg(method->callable, object);
}

static bool answers(const Method *method, PyObject *object, const PyObject *expected)
{
    PyObject *answer = ask(method, object);
    bool is_expected = answer == expected;
    Py_XDECREF(answer);
    return is_expected;
}

/* Its size in bytes, or 0 if its elements do not lie side by side in C order. */
static uint64_t contiguous_bytes(const Tensor *tensor)
{
    uint64_t count = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        if (tensor->strides && tensor->shape[axis] != 1 && (uint64_t)tensor->strides[axis] != count)
            return 0;
        count *= (uint64_t)tensor->shape[axis];
    }
    return count * tensor->bits * tensor->lanes / 8;
}

static bool holds_elements(const Slot *slot, PyObject *value, Tensor *tensor)
{
    /* PyTorch describes its types of less than a byte as bytes, so about those we ask it. */
    if (slot->dlpack_code >= 0 && tensor->bits > 8)
        return tensor->code == slot->dlpack_code && tensor->bits == 8 * slot->itemsize
            && tensor->lanes == 1;
    PyObject *theirs = PyObject_GetAttr(value, facade.names.dtype);
    PyObject *ours = theirs ? look_up(facade.tensor_dtypes, theirs) : NULL;
    Py_XDECREF(theirs);
    return slot_takes_dtype(slot, ours);
}

bool tensor_read(
    Frame *frame, const Plan *plan, const Slot *slot, PyObject *value, uint64_t *address)
{
    const TensorClass *class = atomic_load_explicit(&classes, memory_order_acquire);
    while (class && class->type != Py_TYPE(value))
        class = class->next;
    if (!class || (frame->producer && frame->producer != class->exchange))
        return false;
    frame->producer = class->exchange;
    Tensor tensor;
    uint64_t nbytes, start, room;
    if (class->exchange->describe(value, &tensor) || tensor.device_type != DLPACK_CUDA
        || tensor.device_id != plan->device || !tensor.data || !(nbytes = contiguous_bytes(&tensor))
        || !holds_elements(slot, value, &tensor) || !answers(&class->is_neg, value, Py_False)
        || (tensor.code == DLPACK_COMPLEX && !answers(&class->is_conj, value, Py_False)))
        return false;
    *address = (uintptr_t)tensor.data + tensor.byte_offset;

    Borrowed *borrowed = &frame->tensors[frame->tensor_count];
    if (!(borrowed->storage = ask(&class->untyped_storage, value)))
        return false;
    borrowed->tensor = value;
    borrowed->class = class;
    frame->tensor_count++;
    /* The storage may have been freed or shrunk under the tensor. */
    return Py_IS_TYPE(borrowed->storage, class->storage_type)
        && to_unsigned(ask(&class->data_ptr, borrowed->storage), &start)
        && to_unsigned(ask(&class->nbytes, borrowed->storage), &room) && start
        && *address + nbytes <= start + room;
}

bool tensors_current_stream(const Frame *frame, const Plan *plan, void **stream)
{
    return !frame->producer->current_stream(DLPACK_CUDA, plan->device, stream);
}

bool tensors_entrust(const Frame *frame, const Plan *plan, void *current_stream)
{
    PyObject *stream = PyObject_CallFunction(
        facade.torch_stream, "iK", plan->device, (unsigned long long)(uintptr_t)current_stream);
    bool is_entrusted = stream;
    for (Py_ssize_t i = 0; is_entrusted && i < frame->tensor_count; i++) {
        const Borrowed *it = &frame->tensors[i];
        PyObject *result = answers(&it->class->resizable, it->storage, Py_True)
            ? PyObject_CallMethodOneArg(it->tensor, facade.names.record_stream, stream)
            : NULL;
        is_entrusted = result;
        Py_XDECREF(result);
    }
    Py_XDECREF(stream);
    return is_entrusted;
}
