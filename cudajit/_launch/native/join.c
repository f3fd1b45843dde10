/* Ordering a launch with the current stream of its arrays' library, which is called theirs. The
 * reference is ../../_interop/ordering.py. */

#include "launch.h"

bool join_prepare(Join *join, const Work *work, void *theirs)
{
    /* The default stream and a blocking one wait for each other unasked. */
    if (theirs == work->stream
        || (!theirs && slot_is(work->queue, AT(queue, is_blocking), Py_True)))
        return true;
    *join = (Join){.ours = work->stream, .theirs = theirs, .record = DRIVER(cuEventRecordWithFlags),
        .wait = DRIVER(cuStreamWaitEvent), .is_capturing = DRIVER(cuStreamIsCapturing),
        .context = context_check_of(work->context)};
    /* The special handles are left to Python, and so is a stream whose flags it has yet to ask. */
    bool is_known = theirs ? (uintptr_t)theirs > PER_THREAD
                           : slot_is(work->queue, AT(queue, is_blocking), Py_False);
    if (is_known && join->record && join->wait)
        join->event =
            PyObject_CallMethodNoArgs(FIXED(work->context, context, join_events), facade.names.pop);
    join->handle = join->event ? (void *)(uintptr_t)word_of(join->event) : NULL;
    return join->event;
}

/* The driver refuses to record the event on a stream of another context. */
bool join_before(const Join *join)
{
    return context_is_current(&join->context)
        && (!join->ours || is_not_captured(join->is_capturing, join->ours))
        && (!join->theirs || is_not_captured(join->is_capturing, join->theirs))
        && !join->record(join->handle, join->theirs, 0) && !join->wait(join->ours, join->handle, 0);
}

void join_after(Join *join)
{
    if ((join->status = join->record(join->handle, join->ours, 0)))
        join->failed = "cuEventRecordWithFlags";
    else if ((join->status = join->wait(join->theirs, join->handle, 0)))
        join->failed = "cuStreamWaitEvent";
}

bool join_end(const Join *join, const Frame *frame)
{
    /* Recording the event again does not change the waits for it. */
    bool is_sound = !PyList_Append(FIXED(frame->work.context, context, join_events), join->event);
    Py_DECREF(join->event);
    if (join->status) { /* the work is queued and theirs does not wait for it, so hold its arrays */
        PyObject *batch = open_batch(frame->work.queue);
        for (Py_ssize_t i = 0; is_sound && i < frame->borrowed_count; i++)
            is_sound = !PyList_Append(FIXED(batch, batch, extras), frame->borrowed[i].owner);
        Py_DECREF(batch);
    }
    return is_sound;
}
