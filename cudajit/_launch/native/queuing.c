/* Recording an event, and copying between buffers. The references are EventClaim.record and
 * ../../_interop/copies.py. */

#include "shortcut.h"

/* Evaluates a driver call without the GIL, and says whether it was made. Any other stream names its
 * context, but the default one is that of whichever is current. */
#define CALL_ON_STREAM(work, status, call) \
    __extension__({ \
        ContextCheck check; \
        bool is_made; \
        if (!(work).stream) \
            check = context_check_of((work).context); \
        Py_BEGIN_ALLOW_THREADS \
        if ((is_made = (work).stream || context_is_current(&check))) \
            status = (call); \
        Py_END_ALLOW_THREADS \
        is_made; \
    })

/* Raises a call's failure, or leaves the call to Python if the thread only lacks a context. */
static PyObject *conclude(int status, const char *name, PyObject *result)
{
    if (!status)
        return Py_NewRef(result);
    PyObject *answer = PyObject_CallFunction(facade.check_unless_misplaced, "is", status, name);
    return is_exactly(answer, Py_None) ? DECLINED : NULL;
}

PyObject *quick_record(PyObject *const *values)
{
    PyObject *event = values[0], *stream = values[1], *external = values[2];
    cuEventRecordWithFlags_t record = DRIVER(cuEventRecordWithFlags);
    PyObject *claim = is_a(event, facade.owner_type) ? slot_get(event, AT(owner, _claim)) : NULL;
    if (!record || external != Py_False || !is_a(claim, facade.event_type)) {
        Py_XDECREF(claim);
        return DECLINED;
    }
    PyObject *resource = FIXED(claim, claim, resource);
    void *handle = (void *)(uintptr_t)word_of(FIXED(resource, resource, address));
    Work work;
    Held room[1];
    int status = 0;
    work_begin(&work, FIXED(resource, resource, context), room);
    bool is_made = work_hold(&work, claim) && work_on_argument(&work, stream)
        && slot_is(claim, AT(event, capture), Py_None)
        && CALL_ON_STREAM(work, status, record(handle, work.stream, 0));
    work_end(&work, false); /* the driver does not need the event kept */
    Py_DECREF(claim);
    return is_made ? conclude(status, "cuEventRecordWithFlags", event) : DECLINED;
}

static PyObject *copy_spans(PyObject *target, PyObject *source, PyObject *stream, PyObject *result)
{
    cuMemcpyAsync_t copy = DRIVER(cuMemcpyAsync);
    uint64_t to = word_of(FIXED(target, span, address));
    uint64_t from = word_of(FIXED(source, span, address));
    uint64_t nbytes = word_of(FIXED(target, span, nbytes));
    bool overlap = (to > from ? to - from : from - to) < nbytes;
    if (!copy || !nbytes || overlap || word_of(FIXED(source, span, nbytes)) != nbytes
        || FIXED(target, span, dtype) != FIXED(source, span, dtype))
        return DECLINED;
    PyObject *claim = FIXED(target, span, claim);
    Work work;
    Held room[2];
    int status = 0;
    work_begin(&work, FIXED(FIXED(claim, claim, resource), resource, context), room);
    bool is_ready = work_hold(&work, claim) && work_hold(&work, FIXED(source, span, claim))
        && work_on_argument(&work, stream);
    bool has_failed = is_ready && !work_keep(&work);
    bool is_made = is_ready && !has_failed
        && CALL_ON_STREAM(work, status, copy(to, from, nbytes, work.stream));
    if (!work_end(&work, is_made) || has_failed)
        return NULL;
    return is_made ? conclude(status, "cuMemcpyAsync", result) : DECLINED;
}

/* Without a stream, a copy waits, which dwarfs what Python adds. */
static PyObject *copy_buffers(
    PyObject *target, PyObject *source, PyObject *stream, PyObject *result)
{
    if (stream == Py_None || !is_a(target, facade.buffer_type) || !is_a(source, facade.buffer_type))
        return DECLINED;
    PyObject *to = slot_get(target, AT(buffer, _span)), *from = slot_get(source, AT(buffer, _span));
    PyObject *outcome = to && from ? copy_spans(to, from, stream, result) : DECLINED;
    Py_XDECREF(to);
    Py_XDECREF(from);
    return outcome;
}

PyObject *quick_copy_from(PyObject *const *values)
{
    return copy_buffers(values[0], values[1], values[2], values[0]);
}

PyObject *quick_copy_to(PyObject *const *values)
{
    return copy_buffers(values[1], values[0], values[2], Py_None);
}
