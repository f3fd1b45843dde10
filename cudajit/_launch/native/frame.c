/* From arguments to the bytes of parameters. Like the GPU, the host is little-endian. */

#include "launch.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_among(PyObject *types, PyObject *value)
{
    return PySet_Contains(types, (PyObject *)Py_TYPE(value)) > 0;
}

/* Consumes a new reference, or NULL. */
static bool is_size(PyObject *value, Py_ssize_t expected)
{
    uint64_t size;
    return to_unsigned(value, &size) && size == (uint64_t)expected;
}

bool slot_takes_dtype(const Slot *slot, PyObject *dtype)
{
    bool has = is_a(dtype, facade.dtype_type);
    if (has && slot->dtype != Py_None)
        has = dtype == slot->dtype;
    else if (has && slot->records != Py_None && !slot_is(dtype, facade.at.dtype__record, Py_None))
        has = PySet_Contains(slot->records, fixed(dtype, facade.at.dtype_name)) > 0;
    else if (has && slot->itemsize)
        has = is_size(slot_get(dtype, facade.at.dtype_itemsize), slot->itemsize);
    Py_XDECREF(dtype);
    return has;
}

static bool pack_integer(const Slot *slot, PyObject *value, uint64_t *bits)
{
    if (!PyLong_CheckExact(value) && !is_among(facade.integers, value))
        return false;
    if (slot->kind == UNSIGNED && slot->size == 8)
        return to_unsigned(PyNumber_Index(value), bits);
    long long number;
    if (!to_signed(value, &number))
        return false;
    *bits = (uint64_t)number;
    long long largest = INT64_MAX >> (64 - 8 * slot->size - (slot->kind == UNSIGNED));
    return number <= largest && number >= (slot->kind == UNSIGNED ? 0 : -largest - 1);
}

static bool pack_real(const Slot *slot, PyObject *value, char *target)
{
    double number;
    if (PyFloat_CheckExact(value))
        number = PyFloat_AS_DOUBLE(value);
    else if (!is_among(facade.reals, value)
             || ((number = PyFloat_AsDouble(value)) == -1 && PyErr_Occurred()))
        return false;
    if (slot->size == 8)
        memcpy(target, &number, sizeof number);
    else if (slot->size == 4 && fabs(number) <= FLT_MAX)
        memcpy(target, &(float){(float)number}, sizeof(float));
    else
        return !(slot->size == 4 ? PyFloat_Pack4 : PyFloat_Pack2)(number, target, 1);
    return true;
}

void frame_clear(Frame *frame)
{
    while (frame->held_count) {
        Held *held = &frame->held[--frame->held_count];
        Py_DECREF(held->claim);
        Py_XDECREF(held->share);
    }
    while (frame->tensor_count)
        Py_DECREF(frame->tensors[--frame->tensor_count].storage);
}

static bool read_buffer(
    Frame *frame, const Plan *plan, const Slot *slot, PyObject *buffer, uint64_t *address)
{
    PyObject *span = slot_get(buffer, facade.at.buffer__span);
    bool is_read = span && frame_hold(frame, plan, fixed(span, facade.at.span_claim))
        && (fixed(span, facade.at.span_dtype) == slot->dtype
            || slot_takes_dtype(slot, slot_get(span, facade.at.span_dtype)))
        && to_unsigned(Py_NewRef(fixed(span, facade.at.span_address)), address);
    Py_XDECREF(span);
    return is_read;
}

static bool pack_array(
    Frame *frame, const Plan *plan, const Slot *slot, PyObject *value, uint64_t *address)
{
    if (value == Py_None)
        return true;
    bool is_read = is_a(value, facade.buffer_type) ? read_buffer(frame, plan, slot, value, address)
                                                   : tensor_read(frame, plan, slot, value, address);
    return is_read && !(*address & (uint64_t)(slot->alignment - 1));
}

static bool copy_bytes(const Slot *slot, PyObject *value, void *target)
{
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0)
        return false;
    bool fits = view.len == slot->size;
    if (fits)
        memcpy(target, view.buf, (size_t)slot->size);
    PyBuffer_Release(&view);
    return fits;
}

static bool pack_encoded(const Slot *slot, PyObject *value, void *target)
{
    PyObject *data = PyObject_Vectorcall(slot->encode, (PyObject *[]){value, slot->ctype}, 2, NULL);
    bool is_packed = data && copy_bytes(slot, data, target);
    Py_XDECREF(data);
    return is_packed;
}

/* Slots are padded to eight bytes, so an integer of any width is stored whole. */
static bool pack(Frame *frame, const Plan *plan, const Slot *slot, PyObject *value, void *target)
{
    uint64_t bits = 0;
    bool is_packed = false;
    switch (slot->kind) {
    case REAL:
        return pack_real(slot, value, target);
    case ENCODED:
        return pack_encoded(slot, value, target);
    case BOOL:
        bits = value == Py_True;
        is_packed = PyBool_Check(value);
        break;
    case SIGNED:
    case UNSIGNED:
        is_packed = pack_integer(slot, value, &bits);
        break;
    case POINTER:
    case UNTYPED:
        if (slot->kind == POINTER && PyLong_CheckExact(value))
            is_packed = to_unsigned(Py_NewRef(value), &bits);
        else if (slot->kind == UNTYPED
                 && is_size(look_up(facade.sizes, (PyObject *)Py_TYPE(value)), slot->size))
            return copy_bytes(slot, value, target);
        else if (slot->kind == POINTER || (slot->size == sizeof bits && !PyErr_Occurred()))
            is_packed = pack_array(frame, plan, slot, value, &bits);
        break;
    }
    memcpy(target, &bits, sizeof bits);
    return is_packed;
}

bool frame_pack(Frame *frame, const Plan *plan, PyObject *const *arguments)
{
    for (Py_ssize_t i = 0; i < Py_SIZE(plan); i++) {
        const Slot *slot = &plan->slots[i];
        frame->pointers[i] = frame->storage + slot->offset;
        if (!pack(frame, plan, slot, arguments[i], frame->pointers[i]))
            return false;
    }
    return true;
}
