/* Holding a stream, and keeping the operands of its work. */

#include "work.h"

/* Consumes a new reference to a share of the StreamUse. */
static bool use_stream(Work *work, PyObject *use, PyObject *share)
{
    PyObject *queue = FIXED(use, use, queue);
    work->stream_share = share;
    work->context_share = slot_get(work->context, AT(context, share));
    work->queue = Py_NewRef(queue);
    work->stream = (void *)(uintptr_t)word_of(FIXED(queue, queue, address));
    work->batch = open_batch(queue); /* before the capture is read, as in Queue.keep */
    return share && share != Py_None && is_open_context(work->context)
        && is_live_in(use, work->context) && slot_is(queue, AT(queue, capture), Py_None)
        && slot_is(queue, AT(queue, is_transient), Py_False);
}

bool work_on(Work *work, PyObject *claim)
{
    return use_stream(work, FIXED(claim, claim, resource), slot_get(claim, AT(claim, share)));
}

bool work_on_handle(Work *work, void *handle)
{
    PyObject *address = PyLong_FromVoidPtr(handle);
    PyObject *use = address ? follow(look_up(facade.known_streams, address)) : NULL;
    bool is_held = use && use_stream(work, use, follow(slot_get(use, AT(use, share))));
    Py_XDECREF(address);
    Py_XDECREF(use);
    return is_held;
}

bool work_on_argument(Work *work, PyObject *value)
{
    PyObject *claim = stream_claim_of(value, work->context);
    bool is_held = claim && work_on(work, claim);
    Py_XDECREF(claim);
    return is_held;
}

/* The handle of one of PyTorch's streams, if it is on the context's device. */
static PyObject *torch_handle_of(PyObject *value, PyObject *context)
{
    bool is_here = PySet_Contains(facade.stream_classes, (PyObject *)Py_TYPE(value)) > 0
        && is_number(PyObject_GetAttr(value, facade.names.device_index),
            word_of(FIXED(context, context, device)));
    return is_here ? PyObject_GetAttr(value, facade.names.cuda_stream) : NULL;
}

PyObject *stream_claim_of(PyObject *value, PyObject *context)
{
    PyObject *claim;
    if (is_a(value, facade.owner_type)) {
        claim = slot_get(value, AT(owner, _claim));
    }
    else {
        PyObject *handle = value == Py_None ? PyLong_FromLong(0) : torch_handle_of(value, context);
        claim = handle ? look_up(FIXED(context, context, lasting_streams), handle) : NULL;
        Py_XDECREF(handle);
    }
    if (!is_a(claim, facade.stream_type) || !is_open(claim)
        || !is_live_in(FIXED(claim, claim, resource), context))
        Py_CLEAR(claim);
    return claim;
}

/* Has Python keep the operands, and notes their batch.
 *
 * If the work is queued already, our shares are given away too. Python drops them, since it can put
 * off a free that would wait. The open batch holds them meanwhile, in case of a Ctrl-C. */
static bool keep_in_python(Work *work, bool is_queued)
{
    PyObject *claims = PyList_New(work->count), *shares = PyList_New(work->count), *batch = NULL;
    for (Py_ssize_t i = 0; claims && shares && i < work->count; i++) {
        PyList_SET_ITEM(claims, i, Py_NewRef(work->held[i].claim));
        PyList_SET_ITEM(shares, i, Py_NewRef(work->held[i].share));
        if (is_queued)
            Py_CLEAR(work->held[i].share);
    }
    bool is_safe = claims && shares;
    if (is_safe && is_queued) {
        PyObject *open = open_batch(work->queue);
        is_safe = !PyList_Append(FIXED(open, batch, extras), shares);
        Py_DECREF(open);
    }
    if (is_safe)
        batch = PyObject_CallFunctionObjArgs(facade.keep, work->queue, claims, shares, NULL);
    Py_XDECREF(claims);
    Py_XDECREF(shares);
    Py_SETREF(work->batch, batch);
    return batch;
}

bool work_keep(Work *work)
{
    PyObject *key = FIXED(work->batch, batch, key);
    for (const Held *it = work->held; it < work->held + work->count; it++) {
        if (slot_is(it->resource, AT(resource, last_batch), key))
            continue;
        int is_kept = PyDict_Contains(FIXED(work->batch, batch, operands), it->resource);
        if (is_kept <= 0)
            return !is_kept && keep_in_python(work, false);
    }
    return true;
}

/* Whether another thread has sealed the batch, or closed an operand, during the driver's call. */
static bool was_disturbed(const Work *work)
{
    bool has_changed = !is_exactly(open_batch(work->queue), work->batch);
    for (Py_ssize_t i = 0; i < work->count; i++)
        has_changed |= !is_open(work->held[i].claim);
    return has_changed;
}

bool work_end(Work *work, bool is_queued)
{
    bool is_kept = !is_queued || !was_disturbed(work) || keep_in_python(work, true);
    while (work->count) {
        Held *held = &work->held[--work->count];
        Py_DECREF(held->claim);
        Py_XDECREF(held->share);
    }
    Py_XDECREF(work->stream_share);
    Py_XDECREF(work->batch);
    Py_XDECREF(work->queue);
    Py_XDECREF(work->context_share);
    return is_kept;
}
