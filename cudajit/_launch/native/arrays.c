/* Reading an array of any kind. The reference is ../operands.py. */

#include "launch.h"

const Slot any_elements = {
    .kind = POINTER, .dlpack_code = -1, .dtype = Py_None, .records = Py_None};

/* A list of the other libraries' array classes. It only grows, so it is read without a lock. */
typedef struct ArrayClass {
    const struct ArrayClass *next;
    PyTypeObject *type;
    const Producer *producer;
} ArrayClass;

static _Atomic(const ArrayClass *) classes;

bool producer_add(PyTypeObject *type, const Producer *producer)
{
    ArrayClass *class = PyMem_RawMalloc(sizeof *class);
    if (!class)
        return PyErr_NoMemory();
    *class = (ArrayClass){atomic_load(&classes), (PyTypeObject *)Py_NewRef(type), producer};
    while (!atomic_compare_exchange_weak(&classes, &class->next, class)) {}
    return true;
}

/* Only the class itself counts, since a subclass may redefine anything. */
static const Producer *producer_of(PyObject *value)
{
    const ArrayClass *class = atomic_load_explicit(&classes, memory_order_acquire);
    while (class && class->type != Py_TYPE(value))
        class = class->next;
    return class ? class->producer : NULL;
}

bool is_array(PyObject *value)
{
    return producer_of(value) || Py_IS_TYPE(value, facade.wrapped_type)
        || is_a(value, facade.buffer_type);
}

/* Consumes a new reference, or NULL. */
static bool slot_takes_dtype(const Slot *slot, PyObject *dtype, int64_t *itemsize)
{
    bool takes = is_a(dtype, facade.dtype_type);
    if (takes) {
        *itemsize = (int64_t)word_of(FIXED(dtype, dtype, itemsize));
        if (slot->dtype != Py_None)
            takes = dtype == slot->dtype;
        else if (slot->records != Py_None && FIXED(dtype, dtype, _record) != Py_None)
            takes = PySet_Contains(slot->records, FIXED(dtype, dtype, name)) > 0;
        else
            takes = !slot->itemsize || slot->itemsize == *itemsize;
    }
    Py_XDECREF(dtype);
    return takes;
}

bool slot_takes_dtype_of(const Slot *slot, PyObject *value, int64_t *itemsize)
{
    PyObject *theirs = PyObject_GetAttr(value, facade.names.dtype);
    PyObject *ours = theirs ? look_up(facade.array_dtypes, theirs) : NULL;
    Py_XDECREF(theirs);
    return slot_takes_dtype(slot, ours, itemsize);
}

bool read_axes(PyObject *numbers, int64_t *axes, int *rank)
{
    bool is_read = numbers && PyTuple_Check(numbers) && PyTuple_GET_SIZE(numbers) <= MOST_AXES;
    *rank = is_read ? (int)PyTuple_GET_SIZE(numbers) : 0;
    for (int axis = 0; is_read && axis < *rank; axis++) {
        long long number;
        is_read = to_signed(PyTuple_GET_ITEM(numbers, axis), &number);
        axes[axis] = number;
    }
    Py_XDECREF(numbers);
    return is_read;
}

static bool read_buffer(Frame *frame, const Slot *slot, PyObject *buffer, Array *array)
{
    PyObject *span = slot_get(buffer, AT(buffer, _span));
    if (!span)
        return false;
    PyObject *dtype = FIXED(span, span, dtype);
    array->address = word_of(FIXED(span, span, address));
    array->is_contiguous = true;
    array->itemsize = slot->itemsize;
    bool is_read = work_hold(&frame->work, FIXED(span, span, claim))
        && (dtype == slot->dtype || slot_takes_dtype(slot, Py_NewRef(dtype), &array->itemsize))
        && (!array->wants_axes
            || read_axes(Py_NewRef(FIXED(span, span, shape)), array->shape, &array->rank));
    Py_DECREF(span);
    return is_read;
}

static bool borrow(
    Frame *frame, const Producer *producer, const Slot *slot, PyObject *value, Array *array)
{
    if (frame->producer && frame->producer != producer)
        return false;
    PyObject *owner = producer->read(value, slot, frame->plan->device, array);
    if (!owner) {
        forget_error_of(PyExc_Exception); /* a library may refuse in any way */
        return false;
    }
    frame->producer = producer;
    frame->borrowed[frame->borrowed_count++] = (Borrowed){Py_NewRef(value), owner};
    return true;
}

bool array_read(Frame *frame, const Slot *slot, PyObject *value, Array *array, bool *is_strided)
{
    *is_strided = false;
    if (Py_IS_TYPE(value, facade.wrapped_type)) {
        *is_strided = FIXED(value, wrapped, is_strided) == Py_True;
        slot = FIXED(value, wrapped, is_untyped) == Py_True ? &any_elements : slot;
        if (!(value = FIXED(value, wrapped, array)))
            return false;
    }
    const Producer *producer = producer_of(value);
    return producer ? borrow(frame, producer, slot, value, array)
                    : is_a(value, facade.buffer_type) && read_buffer(frame, slot, value, array);
}
