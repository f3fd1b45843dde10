/* What the C knows of the façade's Python objects, and how it reads them.
 *
 * All the C in this folder has Python code as its reference. It takes a part of what that code
 * takes, and hands it everything else, so no error is worded here.
 *
 * A function that returns false or NULL may have set an exception. Share, claim, batch and the like
 * are explained in docs/ownership.md. */

#ifndef FACADE_H
#define FACADE_H

#include "speedups.h"

/* What ../accelerator.py gives to connect(), each by a keyword of its own name. */
#define EACH_CLASS(DO) \
    DO(batch) DO(buffer) DO(claim) DO(config) DO(context) DO(dtype) DO(event) DO(launcher) \
    DO(mapped) DO(owner) DO(pooled) DO(queue) DO(resource) DO(span) DO(stream) DO(use) DO(wrapped)
#define EACH_TABLE(DO) \
    DO(integers, PySet_Type) DO(reals, PySet_Type) DO(stream_classes, PySet_Type) \
    DO(sizes, PyDict_Type) DO(array_dtypes, PyDict_Type) DO(named_dtypes, PyDict_Type) \
    DO(known_streams, PyDict_Type) DO(postponed, PyDict_Type)
#define EACH_OTHER_PART(DO) \
    DO(as_dtype) DO(callback_thread) DO(check) DO(check_unless_misplaced) DO(current_stream) \
    DO(keep) DO(not_closed) DO(pooled_kind) DO(refusals) DO(release) DO(report_failed_free) \
    DO(torch_stream)

/* The driver's functions, with their parameters. */
#define EACH_CALL(DO) \
    DO(cuCtxGetCurrent, void **) \
    DO(cuCtxGetId, void *, uint64_t *) \
    DO(cuEventRecordWithFlags, void *, void *, unsigned) \
    DO(cuLaunchKernelEx, const void *, void *, void **, void **) \
    DO(cuMemAllocAsync, uint64_t *, size_t, void *) \
    DO(cuMemFreeAsync, uint64_t, void *) \
    DO(cuMemcpyAsync, uint64_t, uint64_t, size_t, void *) \
    DO(cuStreamIsCapturing, void *, int *) \
    DO(cuStreamWaitEvent, void *, void *, unsigned) \
    DO(cuThreadExchangeStreamCaptureMode, int *)

/* The __slots__ that are used here. Each is found at AT(class, field). */
#define EACH_FIELD(DO) \
    DO(batch, extras) DO(batch, key) DO(batch, operands) \
    DO(buffer, _span) \
    DO(claim, closed) DO(claim, resource) DO(claim, share) \
    DO(context, address) DO(context, closed) DO(context, device) DO(context, has_ended) \
    DO(context, has_pools) DO(context, id) DO(context, join_events) DO(context, lasting_streams) \
    DO(context, live) DO(context, process) DO(context, share) \
    DO(dtype, _record) DO(dtype, itemsize) DO(dtype, name) \
    DO(event, capture) \
    DO(mapped, _array) DO(mapped, _data) DO(mapped, _place) \
    DO(owner, _claim) \
    DO(pooled, home) \
    DO(queue, address) DO(queue, barred_by) DO(queue, batches) DO(queue, capture) \
    DO(queue, handle_share) DO(queue, is_blocking) DO(queue, is_transient) DO(queue, visitors) \
    DO(resource, address) DO(resource, context) DO(resource, is_released) DO(resource, kind) \
    DO(resource, last_batch) DO(resource, nbytes) DO(resource, parent) DO(resource, users) \
    DO(span, address) DO(span, claim) DO(span, dtype) DO(span, is_view) DO(span, kind) \
    DO(span, nbytes) DO(span, shape) \
    DO(use, queue) DO(use, share) \
    DO(wrapped, array) DO(wrapped, is_strided) DO(wrapped, is_untyped)

/* Interned strings, as in facade.names.dtype. */
#define EACH_NAME(DO) \
    DO(_c_contiguous) DO(_cudajit_home) DO(_launch_for) DO(address) DO(allowed_shared) \
    DO(cuda_stream) DO(data) DO(depth) DO(device) DO(device_id) DO(device_index) DO(dtype) \
    DO(launch) DO(mem) DO(pop) DO(ptr) DO(record_stream) DO(recover) DO(shape) DO(size) \
    DO(stream_id) DO(strides)

#define DECLARE(name, ...) PyObject *name;
#define DECLARE_CLASS(name) PyTypeObject *name##_type;
#define DECLARE_FIELD(class, field) int class##_##field;
extern struct Facade {
    EACH_CLASS(DECLARE_CLASS)
    EACH_TABLE(DECLARE)
    EACH_OTHER_PART(DECLARE)
    EACH_CALL(DECLARE)
    struct { EACH_FIELD(DECLARE_FIELD) } at;
    struct { EACH_NAME(DECLARE) } names;
} facade;

/* A result that leaves the call to Python. It is no new reference. */
#define DECLINED Py_NotImplemented

/* A slot's offset, for slot_get, slot_set and slot_is. Those suit a slot that may change. */
#define AT(class, field) facade.at.class##_##field

/* What a slot holds that its class sets once and for all. It lives as long as the object. */
#define FIXED(object, class, field) (*(PyObject **)((char *)(object) + AT(class, field)))

/* DRIVER(cuMemFreeAsync) is that function, or NULL whenever its calls must go through Python. */
#define DECLARE_CALL(name, ...) typedef int (*name##_t)(__VA_ARGS__);
EACH_CALL(DECLARE_CALL)
#define DRIVER(name) ((name##_t)(uintptr_t)entry_address(facade.name))

/* For a class with __slots__ of its own, which is always among its subclasses' tp_base. */
static inline bool is_a(PyObject *object, const PyTypeObject *type)
{
    const PyTypeObject *base = object ? Py_TYPE(object) : NULL;
    while (base && base != type)
        base = base->tp_base;
    return base;
}

/* A new reference to a dictionary's item, or NULL. */
static inline PyObject *look_up(PyObject *dictionary, PyObject *key)
{
#if PY_VERSION_HEX >= 0x030D0000
    PyObject *value;
    PyDict_GetItemRef(dictionary, key, &value);
    return value;
#else
    return Py_XNewRef(PyDict_GetItemWithError(dictionary, key));
#endif
}

/* A new reference to a weak reference's object, or NULL. Consumes a new reference, or NULL. */
static inline PyObject *follow(PyObject *weak)
{
    PyObject *object = NULL;
#if PY_VERSION_HEX >= 0x030D0000
    if (weak)
        PyWeakref_GetRef(weak, &object);
#else
    if (weak && PyWeakref_GET_OBJECT(weak) != Py_None)
        object = Py_NewRef(PyWeakref_GET_OBJECT(weak));
#endif
    Py_XDECREF(weak);
    return object;
}

/* The slot's object may be freed at any moment, so it is compared but never touched. */
static inline bool slot_is(PyObject *object, int offset, const PyObject *expected)
{
    _Atomic(PyObject *) *slot = (_Atomic(PyObject *) *)((char *)object + offset);
    return atomic_load_explicit(slot, memory_order_relaxed) == expected;
}

static inline void slot_set(PyObject *object, int offset, PyObject *value)
{
    PyObject *previous;
    BEGIN_LOCKED(object);
    previous = atomic_exchange((_Atomic(PyObject *) *)((char *)object + offset), Py_NewRef(value));
    END_LOCKED();
    Py_XDECREF(previous);
}

/* Reads anything with an __index__, and says whether it fits. */
static inline bool to_signed(PyObject *value, long long *number)
{
#if PY_VERSION_HEX >= 0x030C0000
    if (PyLong_CheckExact(value) && PyUnstable_Long_IsCompact((PyLongObject *)value)) {
        *number = PyUnstable_Long_CompactValue((PyLongObject *)value);
        return true;
    }
#endif
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && (*number != -1 || !PyErr_Occurred());
}

/* The value of an int that is known to be an address, a size or the like. */
static inline uint64_t word_of(PyObject *number)
{
    _Static_assert(sizeof(long) == sizeof(uint64_t), "the accelerator is for LP64 platforms");
    uint64_t word;
    return read_digits(number, &word) ? word : PyLong_AsUnsignedLong(number);
}

/* Consumes a new reference to an int, or NULL. */
static inline bool to_unsigned(PyObject *value, uint64_t *number)
{
    bool is_int = value && PyLong_Check(value);
    *number = is_int ? word_of(value) : 0;
    bool is_read = is_int && (*number != UINT64_MAX || !PyErr_Occurred());
    Py_XDECREF(value);
    return is_read;
}

/* Consumes a new reference, or NULL. */
static inline bool is_number(PyObject *value, uint64_t expected)
{
    uint64_t number;
    return to_unsigned(value, &number) && number == expected;
}

/* Consumes a new reference, or NULL. */
static inline bool is_exactly(PyObject *value, const PyObject *expected)
{
    bool is_expected = value == expected;
    Py_XDECREF(value);
    return is_expected;
}

/* Clears the exception if it is of these kinds, and says whether none is left. */
static inline bool forget_error_of(PyObject *kinds)
{
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(kinds))
        return false;
    PyErr_Clear();
    return true;
}

/* Python will meet a refusal again, and word it. What a signal's handler has raised, such as a
 * KeyboardInterrupt or a TimeoutError, would not come again. */
static inline bool forget_refusal(void)
{
    return forget_error_of(facade.refusals);
}

#endif
