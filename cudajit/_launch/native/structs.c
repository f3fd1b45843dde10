/* Values that have parts, or that Python encodes. The reference is ../converters.py. */

#include "launch.h"

#include <string.h>

static bool pack_by_name(Frame *frame, const Slot *slot, PyObject *fields, unsigned char *target)
{
    bool is_packed = slot->member_count && PyDict_GET_SIZE(fields) == slot->member_count;
    memset(target, 0, (size_t)slot->size);
    for (Py_ssize_t i = 0; is_packed && i < slot->member_count; i++) {
        const Slot *member = &slot->members[i];
        PyObject *value = look_up(fields, member->name);
        is_packed = value && pack(frame, member, value, target + member->offset);
        Py_XDECREF(value);
    }
    return is_packed;
}

/* As in C, a tuple may leave out the brackets of what is inside. Python sorts those out. */
static bool has_an_item_for_each_field(const Slot *slot, PyObject *items)
{
    bool has = slot->member_count > 1 && PyTuple_GET_SIZE(items) == slot->member_count;
    for (Py_ssize_t i = 0; has && i < slot->member_count; i++) {
        PyObject *item = PyTuple_GET_ITEM(items, i);
        has = slot->members[i].kind != STRUCT || PyTuple_CheckExact(item)
            || PyDict_CheckExact(item);
    }
    return has;
}

/* The fields of a struct, or the elements of an array, which has one member for them all. */
static bool pack_in_order(Frame *frame, const Slot *slot, PyObject *items, unsigned char *target)
{
    memset(target, 0, (size_t)slot->size);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++) {
        const Slot *member = &slot->members[slot->kind == ARRAY ? 0 : i];
        Py_ssize_t offset = slot->kind == ARRAY ? i * member->size : member->offset;
        if (!pack(frame, member, PyTuple_GET_ITEM(items, i), target + offset))
            return false;
    }
    return true;
}

static bool pack_encoded(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target)
{
    PyObject *encoded =
        PyObject_Vectorcall(slot->encode, (PyObject *[]){value, slot->ctype}, 2, NULL);
    bool is_packed = !encoded                 ? false
        : PyDict_CheckExact(encoded)          ? pack_by_name(frame, slot, encoded, target)
        : is_a(encoded, facade.mapped_type)   ? pack_tensor_map(frame, slot, encoded, target)
                                              : copy_bytes(slot, encoded, target);
    Py_XDECREF(encoded);
    return is_packed;
}

bool pack_composite(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target)
{
    if (slot->kind == VIEW && is_array(value))
        return pack_view(frame, slot, value, target);
    if (slot->kind == STRUCT && slot->member_count && PyDict_CheckExact(value))
        return pack_by_name(frame, slot, value, target);
    if (PyTuple_CheckExact(value)
        && (slot->kind == ARRAY ? PyTuple_GET_SIZE(value) * slot->members->size == slot->size
                                : slot->kind == STRUCT && has_an_item_for_each_field(slot, value)))
        return pack_in_order(frame, slot, value, target);
    return pack_encoded(frame, slot, value, target);
}
