/* Calling a prepared launch. */

#include "launch.h"

#include <stddef.h>

/* The launch owns the result. */
static PyObject *launcher_of(Prepared *self)
{
    PyObject *known = atomic_load(&self->launcher);
    if (known)
        return known;
    const unsigned *grid = self->shape.grid, *block = self->shape.block;
    PyObject *config = self->config
        ? Py_NewRef(self->config)
        : PyObject_CallFunction((PyObject *)facade.config_type, "(III)(III)I", grid[0], grid[1],
              grid[2], block[0], block[1], block[2], self->shape.shared_bytes);
    PyObject *made = config ? PyObject_CallFunctionObjArgs((PyObject *)facade.launcher_type,
                                  self->plan->kernel, config, self->stream, NULL)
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
    PyObject *launcher = forget_refusal() ? launcher_of(self) : NULL;
    PyObject *launch = launcher ? PyObject_GetAttr(launcher, facade.names.launch) : NULL;
    PyObject *result = launch ? PyObject_Vectorcall(launch, arguments, count, named) : NULL;
    Py_XDECREF(launch);
    return result;
}

/* Has Python raise a failed launch's error, or repeat the launch in the right context. */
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

/* Holds the launch's stream, and finds out how to order it with the borrowed arrays'. */
static inline bool choose_stream(const Prepared *self, Frame *frame, Join *join, Notice *notice)
{
    const Producer *producer = frame->producer;
    Work *work = &frame->work;
    void *theirs = NULL;
    if (producer && !producer->current_stream(frame, &theirs))
        return false;
    if (self->stream == Py_None)
        return theirs ? work_on_handle(work, theirs) : work_on(work, self->plan->default_stream);
    return work_on(work, self->stream)
        && (!producer
            || (producer->entrust(frame, theirs, notice) && join_prepare(join, work, theirs)));
}

/* Returns DECLINED if nothing was queued, and Python should have the launch. */
static inline PyObject *launch_quickly(Prepared *self, PyObject *const *arguments)
{
    const Plan *plan = self->plan;
    cuLaunchKernelEx_t launch = DRIVER(cuLaunchKernelEx);
    /* No larger than the kernel needs, since the driver's call leaves little in the caches. */
    uint64_t storage[plan->words + 1];
    void *pointers[Py_SIZE(plan) + 1];
    Borrowed borrowed[plan->words + 1];
    Held held[plan->words + 1]; /* and the module */
    Frame frame = {
        .plan = plan, .borrowed = borrowed, .pointers = pointers, .storage = (void *)storage};
    Notice notice = {0};
    Join join;
    join.event = NULL;
    work_begin(&frame.work, plan->context, held);

    bool is_ready = launch && work_hold(&frame.work, plan->module) && frame_pack(&frame, arguments)
        && choose_stream(self, &frame, &join, &notice);
    bool has_failed = is_ready && !work_keep(&frame.work), is_queued = false;
    int status = 0;
    if (is_ready && !has_failed) {
        Shape shape = self->shape;
        shape.stream = frame.work.stream;
        Py_BEGIN_ALLOW_THREADS
        if (notice.is_due)
            frame.producer->give_notice(&frame, &notice);
        if ((is_queued = !join.event || join_before(&join)))
            status = launch(&shape, plan->handle, frame.pointers, NULL);
        if (join.event && is_queued && !status)
            join_after(&join);
        Py_END_ALLOW_THREADS
    }
    has_failed |= join.event && !join_end(&join, &frame);
    has_failed |= !work_end(&frame.work, is_queued && !has_failed);
    for (const Borrowed *it = frame.borrowed; it < frame.borrowed + frame.borrowed_count; it++) {
        Py_DECREF(it->array);
        Py_DECREF(it->owner);
    }

    if (has_failed)
        return NULL;
    if (!is_queued)
        return DECLINED;
    if (join.event && join.status)
        return PyObject_CallFunction(facade.check, "is", join.status, join.failed);
    return status ? recover(self, arguments, status) : Py_NewRef(Py_None);
}

static PyObject *prepared_call(
    PyObject *object, PyObject *const *arguments, size_t count, PyObject *named)
{
    Prepared *self = (Prepared *)object;
    const Plan *plan = self->plan;
    PyObject *result = DECLINED;
    Py_ssize_t given = PyVectorcall_NARGS(count) + (named ? PyTuple_GET_SIZE(named) : 0);
    if (plan->fits && given == Py_SIZE(plan)) {
        PyObject *arranged[given + 1];
        if (!named || frame_arrange(plan, arguments, named, arranged))
            result = launch_quickly(self, named ? arranged : arguments);
    }
    return result == DECLINED ? launch_in_python(self, arguments, count, named) : result;
}

Prepared *prepared_new(Plan *plan, PyObject *stream)
{
    if (stream != Py_None && !is_a(stream, facade.stream_type))
        return NULL;
    Prepared *self = (Prepared *)PyType_GenericAlloc((PyTypeObject *)plan->launch_type, 0);
    if (!self)
        return NULL;
    self->call = prepared_call;
    self->plan = (Plan *)Py_NewRef((PyObject *)plan);
    self->stream = Py_NewRef(stream);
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

static PyGetSetDef prepared_attributes[] = {
    {"_launcher", prepared_launcher, NULL, NULL, NULL},
    {0},
};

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
