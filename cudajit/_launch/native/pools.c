/* Stream-ordered memory: making a Buffer, and freeing it when nothing stands in the way. The
 * references are ../../_ownership/pools.py and `release` beside it. */

#include "shortcut.h"

#include <pthread.h>
#include <unistd.h>

enum { CAPTURE_MODE_RELAXED = 2, ERROR_OUT_OF_MEMORY = 2 }; /* the driver's */

/* Sets a slot of an object that no other code has seen yet. */
#define FILL(object, class, field, value) (FIXED(object, class, field) = Py_NewRef(value))

static uint64_t process; /* its id: getpid would take a tenth of a free's time */

static void note_process(void)
{
    process = (uint64_t)getpid();
}

bool pools_start(void)
{
    note_process();
    return !pthread_atfork(NULL, NULL, note_process);
}

/* Using a stream as Queue.visit does: no capture of ours is under way, or begins meanwhile. */
typedef struct {
    PyObject *queue, *memory; /* borrowed; the memory is the visitor */
    void *stream;
    cuStreamIsCapturing_t is_capturing;
    cuThreadExchangeStreamCaptureMode_t exchange_mode;
    ContextCheck context;
    int mode;
} Visit;

/* Whatever this returns, visit_end must follow. */
static bool visit_begin(Visit *visit, PyObject *memory)
{
    PyObject *queue = FIXED(memory, pooled, home);
    *visit = (Visit){queue, memory, (void *)(uintptr_t)word_of(FIXED(queue, queue, address)),
        DRIVER(cuStreamIsCapturing), DRIVER(cuThreadExchangeStreamCaptureMode),
        context_check_of(FIXED(memory, resource, context)), CAPTURE_MODE_RELAXED};
    return !PyDict_SetItem(FIXED(queue, queue, visitors), memory, Py_None) && visit->exchange_mode
        && !PySet_Size(FIXED(queue, queue, barred_by))
        && slot_is(queue, AT(queue, capture), Py_None);
}

/* Needs no GIL. If true, the thread is in the relaxed mode, and must exchange that back. */
static bool visit_is_allowed(Visit *visit)
{
    return context_is_current(&visit->context)
        && is_not_captured(visit->is_capturing, visit->stream)
        && !visit->exchange_mode(&visit->mode);
}

static void visit_end(const Visit *visit)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyDict_DelItem(FIXED(visit->queue, queue, visitors), visit->memory);
    PyErr_Restore(type, error, traceback);
}

/* Takes the memory out of the batches that have it, as `release` does at its end. */
static bool leave_batches(PyObject *memory)
{
    PyObject *users = FIXED(memory, resource, users);
    bool is_sound = true;
    while (is_sound && PySet_Size(users)) {
        PyObject *batch = follow(PySet_Pop(users));
        PyObject *operands = batch ? FIXED(batch, batch, operands) : NULL;
        if (operands && PyDict_Contains(operands, memory) > 0)
            PyDict_DelItem(operands, memory);
        Py_XDECREF(batch);
        is_sound = !PyErr_Occurred();
    }
    return is_sound;
}

/* Says whether the driver was asked to free it. The caller holds the context. */
static bool free_in_order(PyObject *memory, PyObject *live, int *status)
{
    cuMemFreeAsync_t free = DRIVER(cuMemFreeAsync);
    uint64_t address = word_of(FIXED(memory, resource, address));
    Visit visit;
    bool is_asked = visit_begin(&visit, memory) && free && PyDict_Contains(live, memory) > 0;
    if (is_asked) {
        Py_BEGIN_ALLOW_THREADS
        if ((is_asked = visit_is_allowed(&visit))) {
            *status = free(address, visit.stream);
            visit.exchange_mode(&visit.mode);
        }
        Py_END_ALLOW_THREADS
    }
    if (is_asked)
        PyDict_DelItem(live, memory);
    visit_end(&visit);
    return is_asked;
}

/* Says whether all is done. If not, `release` goes on from wherever this has stopped. */
static bool release_quickly(PyObject *memory)
{
    PyObject *context = FIXED(memory, resource, context);
    slot_set(memory, AT(resource, is_released), Py_True);
    if (word_of(FIXED(context, context, process)) != process
        || !is_number(PyObject_GetAttr(facade.callback_thread, facade.names.depth), 0))
        return false;
    PyObject *share = slot_get(context, AT(context, share));
    PyObject *live = slot_get(context, AT(context, live));
    int status = 0;
    bool is_asked = share != Py_None && free_in_order(memory, live, &status);
    Py_DECREF(live);
    Py_DECREF(share);
    if (!is_asked || PyErr_Occurred())
        return false;
    if (status) {
        Py_XDECREF(PyObject_CallFunction(
            facade.report_failed_free, "Ois", memory, status, "cuMemFreeAsync"));
        return false;
    }
    if (!leave_batches(memory))
        return false;
    slot_set(memory, AT(resource, parent), Py_None);
    return true;
}

/* The share of a PoolMemory. */
typedef struct {
    PyObject_HEAD
    PyObject *memory; /* NULL until the driver has made it */
} Share;

/* As in ../../_ownership/shares.py, a release that is interrupted is made once more. */
static void share_finalize(PyObject *self)
{
    PyObject *memory = ((Share *)self)->memory, *type, *error, *traceback;
    if (!memory)
        return;
    PyErr_Fetch(&type, &error, &traceback);
    if (!release_quickly(memory) && forget_refusal())
        Py_XDECREF(PyObject_CallOneArg(facade.release, memory));
    if (PyErr_Occurred()) {
        bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
        is_interrupt ? PyErr_Clear() : PyErr_WriteUnraisable(memory);
        if (!is_exactly(PyObject_CallOneArg(facade.release, memory), Py_None))
            PyErr_WriteUnraisable(memory);
        if (is_interrupt)
            PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), PyExc_KeyboardInterrupt);
    }
    PyErr_Restore(type, error, traceback);
}

static int share_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((Share *)self)->memory);
    return 0;
}

static void share_dealloc(PyObject *self)
{
    if (PyObject_CallFinalizerFromDealloc(self) < 0)
        return;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((Share *)self)->memory);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject ShareType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cudajit._launch.native.Share",
    .tp_doc = "Frees stream-ordered memory when its last reference goes.",
    .tp_basicsize = sizeof(Share),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = share_traverse,
    .tp_finalize = share_finalize,
    .tp_dealloc = share_dealloc,
};

/* Resource.own, and then Batch.add: the allocation is work that an export must wait for. */
static bool enter_allocation(PyObject *memory)
{
    PyObject *context = FIXED(memory, resource, context), *users = FIXED(memory, resource, users);
    PyObject *live = slot_get(context, AT(context, live));
    bool is_live = !PyDict_SetItem(live, memory, Py_None)
        && (slot_is(context, AT(context, has_ended), Py_False) || !PyDict_DelItem(live, memory));
    Py_DECREF(live);
    PyObject *batch = open_batch(FIXED(memory, pooled, home));
    /* This one reference may outlive its batch, which saves making a callback to remove it. */
    PyObject *user = is_live ? PyWeakref_NewRef(batch, NULL) : NULL;
    bool is_entered = user && !PySet_Add(users, user)
        && !PyDict_SetItem(FIXED(batch, batch, operands), memory, Py_None);
    if (is_entered)
        slot_set(memory, AT(resource, last_batch), FIXED(batch, batch, key));
    Py_XDECREF(user);
    Py_DECREF(batch);
    return is_entered;
}

/* Gives the memory its address, and the share its memory. Returns None, NULL or DECLINED. */
static PyObject *allocate(PyObject *memory, Share *share)
{
    cuMemAllocAsync_t allocate = DRIVER(cuMemAllocAsync);
    uint64_t nbytes = word_of(FIXED(memory, resource, nbytes)), address;
    int status = 0;
    Visit visit;
    bool is_asked = visit_begin(&visit, memory) && allocate;
    if (is_asked) {
        Py_BEGIN_ALLOW_THREADS
        if ((is_asked = visit_is_allowed(&visit))) {
            status = allocate(&address, nbytes, visit.stream);
            visit.exchange_mode(&visit.mode);
        }
        Py_END_ALLOW_THREADS
    }
    bool is_made = is_asked && !status
        && (FIXED(memory, resource, address) = PyLong_FromUnsignedLong(address))
        && (share->memory = Py_NewRef(memory)) && enter_allocation(memory);
    visit_end(&visit);
    if (!is_asked || status == ERROR_OUT_OF_MEMORY) /* Python makes room */
        return DECLINED;
    if (status)
        return PyObject_CallFunction(facade.check, "is", status, "cuMemAllocAsync");
    return is_made ? Py_NewRef(Py_None) : NULL;
}

static PyObject *new_object(PyTypeObject *type)
{
    return type->tp_alloc(type, 0);
}

/* A PoolMemory that lacks only its address. */
static PyObject *new_memory(const Work *work, uint64_t nbytes)
{
    PyObject *memory = new_object(facade.pooled_type);
    if (!memory)
        return NULL;
    FILL(memory, resource, kind, facade.pooled_kind);
    FILL(memory, resource, context, work->context);
    FILL(memory, resource, is_released, Py_False);
    FILL(memory, resource, last_batch, Py_None);
    FILL(memory, pooled, home, work->queue);
    PyObject *handle_share = FIXED(work->queue, queue, handle_share);
    if (!(FIXED(memory, resource, nbytes) = PyLong_FromUnsignedLong(nbytes))
        || !(FIXED(memory, resource, users) = PySet_New(NULL))
        || !(FIXED(memory, resource, parent) = PyObject_CallNoArgs(handle_share)))
        Py_CLEAR(memory);
    return memory;
}

/* Allocates, and fills a Buffer's slots. The caller holds the stream. */
static PyObject *fill_buffer(
    PyObject *buffer, const Work *work, PyObject *shape, PyObject *dtype, uint64_t nbytes)
{
    PyObject *memory = new_memory(work, nbytes), *share = memory ? new_object(&ShareType) : NULL;
    PyObject *claim = share ? new_object(facade.claim_type) : NULL;
    PyObject *span = claim ? new_object(facade.span_type) : NULL;
    PyObject *outcome = span ? allocate(memory, (Share *)share) : NULL;
    if (outcome == Py_None) {
        FILL(claim, claim, resource, memory);
        FILL(claim, claim, share, share);
        FILL(claim, claim, closed, facade.not_closed);
        FILL(span, span, claim, claim);
        FILL(span, span, address, FIXED(memory, resource, address));
        FILL(span, span, nbytes, FIXED(memory, resource, nbytes));
        FILL(span, span, shape, shape);
        FILL(span, span, dtype, dtype);
        FILL(span, span, kind, facade.names.device);
        FILL(span, span, is_view, Py_False);
        slot_set(buffer, AT(buffer, _span), span);
        slot_set(buffer, AT(owner, _claim), claim);
    }
    Py_XDECREF(span);
    Py_XDECREF(claim);
    Py_XDECREF(share);
    Py_XDECREF(memory);
    return outcome;
}

/* Returns 0 for an empty array, and for any shape that is not plain. */
static uint64_t size_in_bytes(PyObject *shape, PyObject *dtype)
{
    uint64_t nbytes = word_of(FIXED(dtype, dtype, itemsize)), length;
    for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(shape); axis++) {
        PyObject *item = PyTuple_GET_ITEM(shape, axis);
        if (!PyLong_CheckExact(item) || !to_unsigned(Py_NewRef(item), &length)
            || __builtin_mul_overflow(nbytes, length, &nbytes))
            return 0;
    }
    return nbytes;
}

static PyObject *dtype_of(PyObject *given)
{
    PyObject *dtype = PyUnicode_CheckExact(given) ? look_up(facade.named_dtypes, given) : NULL;
    return dtype ?: PyObject_CallOneArg(facade.as_dtype, given);
}

/* Only our own Stream class says by itself which context is meant. */
static PyObject *init_buffer(
    PyObject *buffer, PyObject *given_shape, PyObject *given_dtype, PyObject *stream)
{
    PyObject *claim = is_a(stream, facade.owner_type) ? slot_get(stream, AT(owner, _claim)) : NULL;
    PyObject *outcome = DECLINED;
    if (is_a(claim, facade.stream_type) && !PyDict_Size(facade.postponed)) {
        PyObject *shape = PyTuple_CheckExact(given_shape) ? Py_NewRef(given_shape)
                                                          : PyTuple_Pack(1, given_shape);
        PyObject *dtype = shape ? dtype_of(given_dtype) : NULL;
        uint64_t nbytes = dtype ? size_in_bytes(shape, dtype) : 0;
        Work work;
        work_begin(&work, FIXED(FIXED(claim, claim, resource), resource, context), NULL);
        if (nbytes && FIXED(work.context, context, has_pools) == Py_True && work_on(&work, claim))
            outcome = fill_buffer(buffer, &work, shape, dtype, nbytes);
        work_end(&work, false);
        Py_XDECREF(dtype);
        Py_XDECREF(shape);
    }
    Py_XDECREF(claim);
    return outcome;
}

PyObject *quick_buffer(PyObject *const *values)
{
    bool is_plain = is_a(values[0], facade.buffer_type) && values[3] == facade.names.device;
    return is_plain ? init_buffer(values[0], values[1], values[2], values[4]) : DECLINED;
}

PyObject *quick_empty(PyObject *const *values)
{
    if (values[2] == Py_None)
        return DECLINED;
    PyObject *buffer = new_object((PyTypeObject *)values[3]);
    PyObject *outcome = buffer ? init_buffer(buffer, values[0], values[1], values[2]) : NULL;
    if (outcome == Py_None) {
        Py_DECREF(outcome);
        return buffer;
    }
    Py_XDECREF(buffer);
    return outcome;
}
