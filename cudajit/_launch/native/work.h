/* Queuing work on a stream. The reference is StreamClaim.submit, whose steps come in this order:
 *
 *     work_begin, work_hold for each operand, work_on, work_keep, the driver's call, work_end */

#ifndef WORK_H
#define WORK_H

#include "facade.h"

enum { PER_THREAD = 2 }; /* CU_STREAM_PER_THREAD, the last of the special handles */

/* A claim, and the share of its resource that a call has taken. */
typedef struct {
    PyObject *claim, *share;
    PyObject *resource; /* borrowed from the claim */
} Held;

/* What one call holds until the driver has returned. */
typedef struct {
    PyObject *context; /* borrowed */
    PyObject *context_share, *stream_share, *queue, *batch;
    void *stream;
    Py_ssize_t count;
    Held *held; /* the caller gives it room for all its operands */
} Work;

static inline void work_begin(Work *work, PyObject *context, Held *room)
{
    *work = (Work){.context = context, .held = room};
}

static inline bool is_open(PyObject *claim)
{
    return !slot_is(claim, AT(claim, share), Py_None);
}

/* Its share does not tell: the collector ends a context and leaves that in place. */
static inline bool is_open_context(PyObject *context)
{
    return slot_is(context, AT(context, closed), facade.not_closed);
}

static inline bool is_live_in(PyObject *resource, PyObject *context)
{
    return slot_is(resource, AT(resource, is_released), Py_False)
        && FIXED(resource, resource, context) == context;
}

/* Takes a share, if the claim is open and of the work's context. */
static inline bool work_hold(Work *work, PyObject *claim)
{
    Held held = {
        Py_NewRef(claim), slot_get(claim, AT(claim, share)), FIXED(claim, claim, resource)};
    work->held[work->count++] = held;
    return held.share != Py_None && is_live_in(held.resource, work->context);
}

/* Holds a stream and the context, unless we are capturing the stream or it is transient. */
bool work_on(Work *work, PyObject *stream_claim);
/* The same for the stream with a handle, if Python has met it. */
bool work_on_handle(Work *work, void *handle);
/* The same for the value of a stream= argument. */
bool work_on_argument(Work *work, PyObject *value);

/* Has the stream keep the operands. An error here is the caller's to raise: it may be the driver's
 * failure to record a mark, which Python would not meet again. */
bool work_keep(Work *work);

/* Lets go of everything. If `is_queued`, it first keeps again what another thread has disturbed. */
bool work_end(Work *work, bool is_queued);

/* A new reference to the batch that takes a queue's operands now. */
static inline PyObject *open_batch(PyObject *queue)
{
    PyObject *batches = FIXED(queue, queue, batches), *batch;
    BEGIN_LOCKED(batches);
    batch = Py_NewRef(PyList_GET_ITEM(batches, PyList_GET_SIZE(batches) - 1)); /* never empty */
    END_LOCKED();
    return batch;
}

/* A new reference to the claim that a stream= argument means, if that takes no driver call. */
PyObject *stream_claim_of(PyObject *value, PyObject *context);

/* What it takes to ask about a context without the GIL. */
typedef struct {
    cuCtxGetCurrent_t get_current;
    cuCtxGetId_t get_id;
    void *handle;
    uint64_t id;
} ContextCheck;

static inline ContextCheck context_check_of(PyObject *context)
{
    return (ContextCheck){DRIVER(cuCtxGetCurrent), DRIVER(cuCtxGetId),
        (void *)(uintptr_t)word_of(FIXED(context, context, address)),
        word_of(FIXED(context, context, id))};
}

/* Whether the context is the thread's current one, and other code has not reset it. */
static inline bool context_is_current(const ContextCheck *check)
{
    void *current;
    uint64_t id;
    return check->get_current && check->get_id && !check->get_current(&current)
        && current == check->handle && !check->get_id(current, &id) && id == check->id;
}

/* Whether a stream's work would run, rather than go into another library's graph. */
static inline bool is_not_captured(cuStreamIsCapturing_t is_capturing, void *stream)
{
    int status;
    return is_capturing && !is_capturing(stream, &status) && !status;
}

#endif
