/* Calling a prepared launch. It keeps the rules of StreamClaim.submit, in the same order. */

#include "launch.h"

#include <stddef.h>

typedef int (*LaunchKernelEx)(const Shape *shape, void *function, void **parameters, void **extra);

/* The launch owns the result. */
static PyObject *launcher_of(Prepared *self)
{
    PyObject *known = atomic_load(&self->launcher);
    if (known)
        return known;
    const unsigned *grid = self->shape.grid, *block = self->shape.block;
    PyObject *config = self->config
        ? Py_NewRef(self->config)
        : PyObject_CallFunction(facade.config_type, "(III)(III)I", grid[0], grid[1], grid[2],
              block[0], block[1], block[2], self->shape.shared_bytes);
    PyObject *made = config ? PyObject_CallFunctionObjArgs(
                                  facade.launcher_type, self->plan->kernel, config, self->stream, NULL)
                            : NULL;
    Py_XDECREF(config);
    if (!made || atomic_compare_exchange_strong(&self->launcher, &known, made))
        return made;
    Py_DECREF(made); /* another thread was quicker */
    return known;
}

static PyObject *launch_in_python(
    Prepared *self, PyObject *const *arguments, size_t count, PyObject *named)
{
    PyObject *launcher = forget_error() ? launcher_of(self) : NULL;
    PyObject *launch = launcher ? PyObject_GetAttr(launcher, facade.names.launch) : NULL;
    PyObject *result = launch ? PyObject_Vectorcall(launch, arguments, count, named) : NULL;
    Py_XDECREF(launch);
    return result;
}

static PyObject *recover(Prepared *self, PyObject *const *arguments, int status)
{
    PyObject *launcher = launcher_of(self), *result = NULL;
    PyObject *given = launcher ? PyTuple_New(Py_SIZE(self->plan)) : NULL;
    PyObject *code = given ? PyLong_FromLong(status) : NULL;
    if (code) {
        for (Py_ssize_t i = 0; i < Py_SIZE(self->plan); i++)
            PyTuple_SET_ITEM(given, i, Py_NewRef(arguments[i]));
        result = PyObject_CallMethodObjArgs(launcher, facade.names.recover, code, given, NULL);
    }
    Py_XDECREF(code);
    Py_XDECREF(given);
    return result;
}

/* A new reference to the claim on the stream that a launch goes to, if it is known here. */
static PyObject *choose_stream(const Prepared *self, void *theirs)
{
    if (self->stream != Py_None)
        return Py_NewRef(self->stream);
    if (!theirs)
        return Py_NewRef(self->plan->default_stream);
    PyObject *streams = slot_get(self->plan->context, facade.at.context_lasting_streams);
    PyObject *address = PyLong_FromVoidPtr(theirs);
    PyObject *stream = streams && address && PyDict_Check(streams) ? look_up(streams, address) : NULL;
    Py_XDECREF(streams);
    Py_XDECREF(address);
    if (!is_a(stream, facade.stream_type))
        Py_CLEAR(stream);
    return stream;
}

/* A new reference, or NULL with no exception. */
static PyObject *open_batch(PyObject *queue)
{
    PyObject *batches = slot_get(queue, facade.at.queue_batches), *batch = NULL;
    if (batches && PyList_Check(batches)) {
        BEGIN_LOCKED(batches);
        if (PyList_GET_SIZE(batches))
            batch = Py_NewRef(PyList_GET_ITEM(batches, PyList_GET_SIZE(batches) - 1));
        END_LOCKED();
    }
    Py_XDECREF(batches);
    return batch;
}

static bool has_all_operands(PyObject *batch, const Frame *frame)
{
    PyObject *operands = slot_get(batch, facade.at.batch_operands);
    bool has_all = operands && PyDict_Check(operands);
    for (Py_ssize_t i = 0; has_all && i < frame->held_count - 1; i++)
        has_all = PyDict_Contains(operands, frame->held[i].resource) > 0;
    Py_XDECREF(operands);
    return has_all;
}

/* Has Python keep the operands, and returns their batch. Once the work is queued, the frame's
 * shares go along: to the open batch first, in case a Ctrl-C stops Python, which then drops them
 * where it can put off a free that waits. */
static PyObject *keep(PyObject *queue, Frame *frame, bool is_queued)
{
    Py_ssize_t count = frame->held_count - 1;
    PyObject *claims = PyList_New(count), *shares = PyList_New(count), *batch = NULL;
    for (Py_ssize_t i = 0; claims && shares && i < count; i++) {
        PyList_SET_ITEM(claims, i, Py_NewRef(frame->held[i].claim));
        PyList_SET_ITEM(shares, i, Py_NewRef(frame->held[i].share));
        if (is_queued)
            Py_CLEAR(frame->held[i].share);
    }
    bool is_safe = claims && shares;
    if (is_safe && is_queued) {
        PyObject *open = open_batch(queue);
        PyObject *extras = open ? slot_get(open, facade.at.batch_extras) : NULL;
        is_safe = !extras || !PyList_Append(extras, shares);
        Py_XDECREF(open);
        Py_XDECREF(extras);
    }
    if (is_safe)
        batch = PyObject_CallFunctionObjArgs(facade.keep, queue, claims, shares, NULL);
    Py_XDECREF(claims);
    Py_XDECREF(shares);
    return batch;
}

/* Whether another thread has sealed the batch, or closed an operand, during the driver's call. */
static bool was_disturbed(PyObject *queue, PyObject *batch, const Frame *frame)
{
    PyObject *open = open_batch(queue);
    bool was_disturbed = open != batch;
    Py_XDECREF(open);
    for (Py_ssize_t i = 0; i < frame->held_count - 1; i++)
        was_disturbed |= !is_open(frame->held[i].claim);
    return was_disturbed;
}

/* What a launch holds beside its frame. */
typedef struct {
    PyObject *context_share, *queue, *batch;
} Place;

/* Holds the stream and the context, and keeps the operands, if that takes no driver call. */
static bool get_ready(const Prepared *self, Frame *frame, Place *place, Shape *shape)
{
    const Plan *plan = self->plan;
    void *theirs = NULL;
    if ((frame->tensor_count && !tensors_current_stream(frame, plan, &theirs))
        || !frame_hold(frame, plan, choose_stream(self, theirs)))
        return false;
    PyObject *stream = frame->held[frame->held_count - 1].claim;
    place->context_share = slot_get(plan->context, facade.at.context_share);
    place->queue = slot_get(stream, facade.at.stream_queue);
    if (place->context_share == Py_None || !is_a(place->queue, facade.queue_type))
        return false;
    place->batch = open_batch(place->queue); /* before the capture is read, as in Queue.keep */
    if (!is_a(place->batch, facade.batch_type)
        || !slot_is(place->queue, facade.at.queue_capture, Py_None)
        || !slot_is(place->queue, facade.at.queue_is_transient, Py_False))
        return false;

    if (self->stream == Py_None) {
        shape->stream = theirs;
    }
    else if (frame->tensor_count) {
        bool needs_no_event = theirs == shape->stream
            || (!theirs && slot_is(place->queue, facade.at.queue_is_blocking, Py_True));
        if (!needs_no_event || !tensors_entrust(frame, plan, theirs))
            return false;
    }
    if (!has_all_operands(place->batch, frame))
        Py_SETREF(place->batch, PyErr_Occurred() ? NULL : keep(place->queue, frame, false));
    return place->batch;
}

static PyObject *prepared_call(
    PyObject *object, PyObject *const *arguments, size_t count, PyObject *named)
{
    Prepared *self = (Prepared *)object;
    const Plan *plan = self->plan;
    LaunchKernelEx launch = (LaunchKernelEx)(uintptr_t)entry_address(facade.entry);
    Shape shape = self->shape;
    Place place = {0};
    Frame frame;
    frame.producer = NULL;
    frame.held_count = frame.tensor_count = 0;

    int status = 0;
    bool is_ready = launch && plan->fits && !named && PyVectorcall_NARGS(count) == Py_SIZE(plan)
        && frame_hold(&frame, plan, Py_NewRef(plan->module)) && frame_pack(&frame, plan, arguments)
        && get_ready(self, &frame, &place, &shape);
    /* Python would meet most errors again, but not the driver's failure to record a mark. */
    bool has_failed = !is_ready && place.queue && PyErr_Occurred();
    if (is_ready) {
        Py_BEGIN_ALLOW_THREADS
        status = launch(&shape, plan->handle, frame.pointers, NULL);
        Py_END_ALLOW_THREADS
        if (was_disturbed(place.queue, place.batch, &frame)) {
            Py_SETREF(place.batch, keep(place.queue, &frame, true));
            has_failed = !place.batch;
        }
    }
    frame_clear(&frame);
    Py_XDECREF(place.batch);
    Py_XDECREF(place.queue);
    Py_XDECREF(place.context_share);

    if (has_failed)
        return NULL;
    if (!is_ready)
        return launch_in_python(self, arguments, count, named);
    return status ? recover(self, arguments, status) : Py_NewRef(Py_None);
}

Prepared *prepared_new(Plan *plan, PyObject *stream)
{
    uint64_t address = 0;
    if (stream != Py_None) {
        PyObject *queue = is_a(stream, facade.stream_type) ? slot_get(stream, facade.at.stream_queue)
                                                           : NULL;
        bool is_read = is_a(queue, facade.queue_type)
            && to_unsigned(slot_get(queue, facade.at.queue_address), &address);
        Py_XDECREF(queue);
        if (!is_read)
            return NULL;
    }
    Prepared *self = (Prepared *)PyType_GenericAlloc((PyTypeObject *)plan->launch_type, 0);
    if (!self)
        return NULL;
    self->call = prepared_call;
    self->plan = (Plan *)Py_NewRef((PyObject *)plan);
    self->stream = Py_NewRef(stream);
    self->shape.stream = (void *)(uintptr_t)address;
    return self;
}

#define EACH_OF_PREPARED(DO) \
    DO(self->plan); DO(self->config); DO(self->stream); DO(atomic_load(&self->launcher))

/* As with a tuple, any cycle has a mutable member too, so there is no need to clear. */
static int prepared_traverse(PyObject *object, visitproc visit, void *arg)
{
    Prepared *self = (Prepared *)object;
    EACH_OF_PREPARED(Py_VISIT);
    return 0;
}

static void prepared_dealloc(PyObject *object)
{
    Prepared *self = (Prepared *)object;
    PyObject_GC_UnTrack(object);
    EACH_OF_PREPARED(Py_XDECREF);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *prepared_launcher(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_XNewRef(launcher_of((Prepared *)self));
}

static PyGetSetDef prepared_attributes[] = {{"_launcher", prepared_launcher, NULL, NULL, NULL}, {0}};

PyTypeObject PreparedType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit._launch.native.Prepared",
    .tp_doc = "A kernel with its shape and its stream.",
    .tp_basicsize = sizeof(Prepared),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC
        | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Prepared, call),
    .tp_call = PyVectorcall_Call,
    .tp_traverse = prepared_traverse,
    .tp_dealloc = prepared_dealloc,
    .tp_getset = prepared_attributes,
};
