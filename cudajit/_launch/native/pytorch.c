/* Reading PyTorch's tensors. The reference is ../../_interop/pytorch.py. */

#include "launch.h"

#include <string.h>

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

enum { DLPACK_MAJOR = 1, DLPACK_CUDA = 2, DLPACK_COMPLEX = 5, TORCH_CUDA = 1 };

/* c10::Stream. */
typedef struct {
    int8_t device_type, device;
    int64_t id;
} TorchStream;

/* As in ../../_interop/pytorch_cpp.py. Where one is 0, a method is called instead. */
typedef struct {
    bool (*is_neg)(const void *tensor);
    void (*record_stream)(void *tensor, TorchStream stream);
    Py_ssize_t data_offset, nbytes_offset, resizable_offset;
} Internals;

/* An at::Tensor or a c10::Storage follows its Python object's head, and is one pointer. */
#define CPP_OBJECT(object) ((char **)((object) + 1))
#define STORAGE_FIELD(type, storage, offset) (*(const type *)(*CPP_OBJECT(storage) + (offset)))

typedef struct {
    PyObject *callable;
    PyCFunction direct; /* if it is written in C */
} Method;

/* DLPack's table, and the ways to ask for what it does not tell. */
typedef struct {
    const Exchange *exchange;
    Internals cpp;
    PyTypeObject *storage_type;
    Method is_neg, is_conj, untyped_storage;
    Method data_ptr, nbytes, resizable; /* of the storage */
} Torch;

/* It lives as long as the process. */
static _Atomic(const Torch *) known_torch;

static inline const Torch *the_torch(void)
{
    return atomic_load_explicit(&known_torch, memory_order_acquire);
}

static inline PyObject *ask(const Method *method, PyObject *object)
{
    return method->direct ? method->direct(object, NULL)
                          : PyObject_CallOneArg(method->callable, object);
}

/* Returns how many bytes lie from its first element to the end of its last, or 0 to decline. */
static uint64_t read_layout(const Tensor *tensor, Array *array)
{
    int64_t count = 1, last = 0;
    array->address = (uintptr_t)tensor->data + tensor->byte_offset;
    array->is_contiguous = true;
    array->rank = tensor->ndim;
    if (array->wants_axes && array->rank > MOST_AXES)
        return 0;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        int64_t length = tensor->shape[axis];
        int64_t step = tensor->strides ? tensor->strides[axis] : count;
        if (!length || step < 0)
            return 0;
        if (array->wants_axes) {
            array->shape[axis] = length;
            array->strides[axis] = step * array->itemsize;
        }
        array->is_contiguous &= length == 1 || step == count;
        last += (length - 1) * step;
        count *= length;
    }
    return (uint64_t)((last + 1) * array->itemsize);
}

static bool holds_elements(const Slot *slot, PyObject *value, const Tensor *tensor, Array *array)
{
    /* PyTorch describes its types of less than a byte as bytes, so about those we ask it. */
    if (slot->dlpack_code >= 0 && tensor->bits > 8) {
        array->itemsize = slot->itemsize;
        return tensor->code == slot->dlpack_code && tensor->bits == 8 * slot->itemsize
            && tensor->lanes == 1;
    }
    return slot_takes_dtype_of(slot, value, &array->itemsize);
}

/* A negation or a conjugation may be pending, which the memory does not show. */
static inline bool holds_its_values(const Torch *torch, PyObject *value, const Tensor *tensor)
{
    return (torch->cpp.is_neg ? !torch->cpp.is_neg(CPP_OBJECT(value))
                              : is_exactly(ask(&torch->is_neg, value), Py_False))
        && (tensor->code != DLPACK_COMPLEX || is_exactly(ask(&torch->is_conj, value), Py_False));
}

/* The storage may have been freed or shrunk under the tensor. */
static inline bool storage_reaches(const Torch *torch, PyObject *storage, uint64_t end)
{
    uint64_t start, room;
    if (torch->cpp.data_offset) {
        start = STORAGE_FIELD(uint64_t, storage, torch->cpp.data_offset);
        room = STORAGE_FIELD(uint64_t, storage, torch->cpp.nbytes_offset);
    }
    else if (!to_unsigned(ask(&torch->data_ptr, storage), &start)
             || !to_unsigned(ask(&torch->nbytes, storage), &room)) {
        return false;
    }
    return start && room <= INT64_MAX && end <= start + room; /* a symbolic size is negative */
}

/* Whether PyTorch's allocator owns it. A storage from DLPack or the like cannot be resized. */
static inline bool is_the_allocators(const Torch *torch, PyObject *storage)
{
    return torch->cpp.resizable_offset ? STORAGE_FIELD(bool, storage, torch->cpp.resizable_offset)
                                       : is_exactly(ask(&torch->resizable, storage), Py_True);
}

static PyObject *read_tensor(PyObject *value, const Slot *slot, int device, Array *array)
{
    const Torch *torch = the_torch();
    Tensor tensor;
    uint64_t nbytes;
    if (torch->exchange->describe(value, &tensor) || tensor.device_type != DLPACK_CUDA
        || tensor.device_id != device || !tensor.data
        || !holds_elements(slot, value, &tensor, array) || !(nbytes = read_layout(&tensor, array))
        || !holds_its_values(torch, value, &tensor))
        return NULL;
    PyObject *storage = ask(&torch->untyped_storage, value);
    if (!(storage && Py_IS_TYPE(storage, torch->storage_type)
            && storage_reaches(torch, storage, array->address + nbytes)))
        Py_CLEAR(storage);
    return storage;
}

static bool current_stream(const Frame *frame, void **stream)
{
    return !the_torch()->exchange->current_stream(DLPACK_CUDA, frame->plan->device, stream);
}

static PyObject *stream_object(int device, void *handle)
{
    return PyObject_CallFunction(
        facade.torch_stream, "iK", device, (unsigned long long)(uintptr_t)handle);
}

/* A thread seldom changes its stream, so the last answer is remembered. */
static bool find_stream_id(int device, void *handle, int64_t *id)
{
    static _Thread_local struct { void *handle; int64_t id; } last; /* the default stream's is 0 */
    if (handle != last.handle) {
        PyObject *stream = stream_object(device, handle);
        uint64_t found;
        bool is_found =
            stream && to_unsigned(PyObject_GetAttr(stream, facade.names.stream_id), &found);
        Py_XDECREF(stream);
        if (!is_found)
            return false;
        last.handle = handle;
        last.id = (int64_t)found;
    }
    *id = last.id;
    return true;
}

static bool entrust(const Frame *frame, void *handle, Notice *notice)
{
    const Torch *torch = the_torch();
    const Borrowed *end = frame->borrowed + frame->borrowed_count;
    for (const Borrowed *it = frame->borrowed; it < end; it++)
        if (!is_the_allocators(torch, it->owner))
            return false;
    if (torch->cpp.record_stream)
        return notice->is_due = find_stream_id(frame->plan->device, handle, &notice->stream_id);
    PyObject *stream = stream_object(frame->plan->device, handle);
    bool is_told = stream;
    for (const Borrowed *it = frame->borrowed; is_told && it < end; it++)
        is_told = is_exactly(
            PyObject_CallMethodOneArg(it->array, facade.names.record_stream, stream), Py_None);
    Py_XDECREF(stream);
    return is_told;
}

/* Without the GIL, as PyTorch itself does it: the allocator takes a lock. */
static void give_notice(const Frame *frame, const Notice *notice)
{
    TorchStream stream = {TORCH_CUDA, (int8_t)frame->plan->device, notice->stream_id};
    for (Py_ssize_t i = 0; i < frame->borrowed_count; i++)
        the_torch()->cpp.record_stream(CPP_OBJECT(frame->borrowed[i].array), stream);
}

static const Producer producer = {read_tensor, current_stream, entrust, give_notice};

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

/* A converter for PyArg_ParseTuple. */
static int to_pointer(PyObject *number, void *pointer)
{
    void *address = PyLong_AsVoidPtr(number);
    memcpy(pointer, &address, sizeof address);
    return !PyErr_Occurred();
}

PyObject *pytorch_add(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyTypeObject *type, *storage_type;
    PyObject *capsule, *is_neg, *is_conj, *untyped_storage, *data_ptr, *nbytes, *resizable;
    Internals cpp;
    if (!PyArg_ParseTuple(arguments, "O!O(O&O&nnn)(OOO)(O!OOO)", &PyType_Type, &type, &capsule,
            to_pointer, &cpp.is_neg, to_pointer, &cpp.record_stream, &cpp.data_offset,
            &cpp.nbytes_offset, &cpp.resizable_offset, &is_neg, &is_conj, &untyped_storage,
            &PyType_Type, &storage_type, &data_ptr, &nbytes, &resizable))
        return NULL;
    const char *name = "dlpack_exchange_api";
    const Exchange *exchange =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->older;
    if (!exchange || !exchange->describe || !exchange->current_stream)
        Py_RETURN_NONE;
    Torch *torch = PyMem_RawMalloc(sizeof *torch);
    if (!torch)
        return PyErr_NoMemory();
    *torch = (Torch){exchange, cpp, (PyTypeObject *)Py_NewRef(storage_type),
        method_of(type, is_neg), method_of(type, is_conj), method_of(type, untyped_storage),
        method_of(storage_type, data_ptr), method_of(storage_type, nbytes),
        method_of(storage_type, resizable)};
    atomic_store(&known_torch, torch);
    return producer_add(type, &producer) ? Py_NewRef(Py_None) : NULL;
}
