/* From arguments to the bytes of parameters. Like the GPU, the host is little-endian. */

#include "launch.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_among(PyObject *types, PyObject *value)
{
    return PySet_Contains(types, (PyObject *)Py_TYPE(value)) > 0;
}

static inline bool read_integer(const Slot *slot, PyObject *value, uint64_t *bits)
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

static inline bool pack_real(const Slot *slot, PyObject *value, unsigned char *target)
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
        return !(slot->size == 4 ? PyFloat_Pack4 : PyFloat_Pack2)(number, (char *)target, 1);
    return true;
}

static inline bool read_address(Frame *frame, const Slot *slot, PyObject *value, uint64_t *address)
{
    if (value == Py_None)
        return true;
    Array array;
    bool is_strided;
    array.wants_axes = false;
    if (!array_read(frame, slot, value, &array, &is_strided))
        return false;
    *address = array.address;
    return (array.is_contiguous || is_strided) && !(*address & (uint64_t)(slot->alignment - 1));
}

bool copy_bytes(const Slot *slot, PyObject *value, unsigned char *target)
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

/* Inlined into the loop over the parameters, where each jump counts. */
static inline __attribute__((always_inline)) bool pack_inline(
    Frame *frame, const Slot *slot, PyObject *value, unsigned char *target)
{
    uint64_t bits = 0;
    bool is_read;
    switch (slot->kind) {
    case REAL:
        return pack_real(slot, value, target);
    case BOOL:
        bits = value == Py_True;
        is_read = PyBool_Check(value);
        break;
    case SIGNED:
    case UNSIGNED:
        is_read = read_integer(slot, value, &bits);
        break;
    case UNTYPED:
        if (is_number(look_up(facade.sizes, (PyObject *)Py_TYPE(value)), (uint64_t)slot->size))
            return copy_bytes(slot, value, target);
        if (slot->size != sizeof bits || PyErr_Occurred() || PyLong_CheckExact(value))
            return false;
        __attribute__((fallthrough));
    case POINTER:
        is_read = PyLong_CheckExact(value) ? to_unsigned(Py_NewRef(value), &bits)
                                           : read_address(frame, slot, value, &bits);
        break;
    default:
        return pack_composite(frame, slot, value, target);
    }
    /* A copy of a constant size is a single instruction. */
    if (slot->size == 8)
        memcpy(target, &bits, 8);
    else if (slot->size == 4)
        memcpy(target, &bits, 4);
    else
        memcpy(target, &bits, slot->size == 2 ? 2 : 1);
    return is_read;
}

bool pack(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target)
{
    return pack_inline(frame, slot, value, target);
}

bool frame_arrange(
    const Plan *plan, PyObject *const *arguments, PyObject *names, PyObject **arranged)
{
    Py_ssize_t count = PyTuple_GET_SIZE(names), positional = Py_SIZE(plan) - count;
    memcpy(arranged, arguments, (size_t)positional * sizeof *arguments);
    for (Py_ssize_t i = positional; i < Py_SIZE(plan); i++) {
        PyObject *name = plan->slots[i].name; /* interned, as are the names written in code */
        Py_ssize_t k = 0;
        while (k < count && PyTuple_GET_ITEM(names, k) != name)
            k++;
        if (k == count || !PyUnicode_GET_LENGTH(name))
            return false;
        arranged[i] = arguments[positional + k];
    }
    return true;
}

bool frame_pack(Frame *frame, PyObject *const *arguments)
{
    const Plan *plan = frame->plan;
    for (Py_ssize_t i = 0; i < Py_SIZE(plan); i++) {
        const Slot *slot = &plan->slots[i];
        frame->pointers[i] = frame->storage + slot->offset;
        if (!pack_inline(frame, slot, arguments[i], frame->pointers[i]))
            return false;
    }
    return true;
}
