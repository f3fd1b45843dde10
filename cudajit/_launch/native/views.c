/* Arguments that carry an array's axes: spans and mdspans, as in ../views.py, and tensor maps. */

#include "launch.h"

#include <string.h>

/* Gives a contiguous array its strides too, and returns the number of its elements. */
static int64_t fill_in_strides(Array *array)
{
    int64_t count = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->is_contiguous)
            array->strides[axis] = count * array->itemsize;
        count *= array->shape[axis];
    }
    return count;
}

static bool is_in_fortran_order(const Array *array)
{
    int64_t expected = array->itemsize;
    for (int axis = 0; axis < array->rank; expected *= array->shape[axis++])
        if (array->shape[axis] != 1 && array->strides[axis] != expected)
            return false;
    return true;
}

/* Finds each axis's step in elements, if an mdspan can take them all. */
static bool find_steps(const Slot *data, const ViewLayout *view, const Array *array, int64_t *steps)
{
    uint64_t last = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t step = array->strides[axis] / array->itemsize;
        bool is_whole = array->strides[axis] % array->itemsize == 0;
        bool fits = is_whole && step >= 0 && (uint64_t)step <= view->largest;
        if (array->shape[axis] == 1)
            step = fits && step ? step : 1; /* it is never used */
        else if (!fits || (!step && data->is_writable))
            return false;
        steps[axis] = step;
        last += (uint64_t)((array->shape[axis] - 1) * step);
    }
    return last < view->largest;
}

bool pack_view(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target)
{
    const Slot *data = slot->members;
    const ViewLayout *view = slot->view;
    Array array;
    bool is_strided;
    array.wants_axes = true;
    if (!array_read(frame, data, value, &array, &is_strided) || is_strided
        || array.itemsize != view->itemsize || array.address % (uint64_t)data->alignment)
        return false;
    int64_t count = fill_in_strides(&array), numbers[2 * MOST_AXES];
    if (view->layout == SPAN) {
        array.rank = 1;
        array.shape[0] = count;
    }
    if (!count || (uint64_t)count > view->largest || array.rank != view->rank)
        return false;

    int filled = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->extents[axis] < 0)
            numbers[filled++] = array.shape[axis];
        else if (view->extents[axis] != array.shape[axis])
            return false;
    }
    if (view->layout == STRIDE) {
        if (!find_steps(data, view, &array, numbers + filled))
            return false;
        filled += view->rank;
    }
    else if (view->layout == LEFT ? !is_in_fortran_order(&array) : !array.is_contiguous) {
        return false;
    }
    memset(target, 0, (size_t)slot->size);
    memcpy(target + data->offset, &array.address, sizeof array.address);
    for (int i = 0; i < filled; i++)
        memcpy(target + view->offsets[i], &numbers[i], (size_t)view->width);
    return true;
}

static bool are_the_axes(PyObject *numbers, const int64_t *axes, int rank)
{
    int64_t expected[MOST_AXES];
    int count;
    return read_axes(Py_NewRef(numbers), expected, &count) && count == rank
        && !memcmp(expected, axes, sizeof *axes * (size_t)rank);
}

/* The array must be where it was when the map was made, as in Operands.take_map. */
bool pack_tensor_map(Frame *frame, const Slot *slot, PyObject *map, unsigned char *target)
{
    PyObject *place = FIXED(map, mapped, _place), *strides = PyTuple_GET_ITEM(place, 2);
    Array array;
    bool is_strided;
    array.wants_axes = true;
    return array_read(frame, &any_elements, FIXED(map, mapped, _array), &array, &is_strided)
        && is_number(Py_NewRef(PyTuple_GET_ITEM(place, 0)), array.address)
        && are_the_axes(PyTuple_GET_ITEM(place, 1), array.shape, array.rank)
        && (array.is_contiguous ? strides == Py_None
                                : are_the_axes(strides, array.strides, array.rank))
        && copy_bytes(slot, FIXED(map, mapped, _data), target);
}
