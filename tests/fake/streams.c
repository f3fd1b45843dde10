/* Streams, events, capture and graphs. */
#include <pthread.h>

#include "fake.h"

enum { GLOBAL_MODE, THREAD_LOCAL_MODE, RELAXED_MODE };
enum { DISABLE_TIMING = 2, EXTERNAL = 1 };
enum { TOPOLOGY_CHANGED = 2, NODE_TYPE_CHANGED };

static __thread int thread_mode;
static object *capturing; /* the streams that are, linked by next_capture */

static object *capturing_blocking_stream(void) {
    object *it = capturing;
    while (it && (it->flags & NON_BLOCKING || it->context != current())) it = it->next_capture;
    return it;
}

/* Turn the default streams' numbers into an object, and check any other. */
static int look_up(object **stream) {
    if ((word)*stream > 2) return check(*stream, STREAM);
    TRY(need_context());
    object **own = (object **)&current()->values[31];
    if (!*own) {
        *own = calloc(1, sizeof **own);
        **own = (object){.kind = STREAM, .alive = 1, .context = current(), .id = current()->id};
    }
    *stream = *own;
    return OK;
}

int is_default(const object *stream) { return stream->context->values[31] == (word)stream; }

/* The same for a stream that is given work: the default one would have to join a capture. */
int resolve(object **stream) {
    object *captured = (word)*stream < 2 ? capturing_blocking_stream() : NULL;
    if (captured) return captured->graph->invalidated = 1, CAPTURE_IMPLICIT;
    return look_up(stream);
}

int unsafe_in_capture(void) {
    for (object *it = capturing; it && thread_mode != RELAXED_MODE; it = it->next_capture) {
        object *graph = it->graph;
        int is_ours = graph->thread == (word)pthread_self();
        if (is_ours ? graph->mode != RELAXED_MODE : !graph->mode && !thread_mode)
            return graph->invalidated = 1, CAPTURE_UNSUPPORTED;
    }
    return OK;
}

/* In no mode can a context be waited for while one of its streams is captured. */
int not_capturing_in(object *context) {
    for (object *it = capturing; it; it = it->next_capture)
        if (it->context == context) return it->graph->invalidated = 1, CAPTURE_UNSUPPORTED;
    return OK;
}

static int may_wait(object *it) {
    return it->graph ? (it->graph->invalidated = 1, CAPTURE_UNSUPPORTED) : unsafe_in_capture();
}

static void join(object *stream, object *graph) {
    stream->graph = graph, stream->next_capture = capturing;
    capturing = stream;
}

int cuStreamCreateWithPriority(object **stream, unsigned flags, int priority) {
    ENTER(flags, priority);
    TRY(need_context());
    *stream = make(STREAM);
    (*stream)->flags = flags, (*stream)->priority = priority > 0 ? 0 : priority < -5 ? -5 : priority;
    return OK;
}

int cuStreamCreate(object **stream, unsigned flags) {
    return cuStreamCreateWithPriority(stream, flags, 0);
}

int cuStreamDestroy_v2(object *stream) {
    ENTER((word)stream);
    return stream && stream->graph ? fault("the stream is being captured") : destroy(stream, STREAM);
}

#define DEFINE_GETTER(name, type, field) \
    int name(object *stream, type *value) { \
        ENTER((word)stream); \
        TRY(look_up(&stream)); \
        *value = stream->field; \
        return OK; \
    }
DEFINE_GETTER(cuStreamGetFlags, unsigned, flags)
DEFINE_GETTER(cuStreamGetPriority, int, priority)
DEFINE_GETTER(cuStreamGetId, uint64_t, id)
DEFINE_GETTER(cuStreamGetCtx, object *, context)

int cuStreamQuery(object *stream) {
    ENTER((word)stream);
    TRY(resolve(&stream));
    TRY(may_wait(stream));
    return has_finished(stream->last) ? (order_host_after(stream), OK) : NOT_READY;
}

int cuStreamSynchronize(object *stream) {
    ENTER((word)stream);
    int is_legacy = (word)stream < 2;
    TRY(resolve(&stream));
    TRY(may_wait(stream));
    is_legacy ? wait_for_all() : wait_for(stream->last);
    order_host_after(stream);
    return OK;
}

int cuStreamWaitEvent(object *stream, object *event, unsigned flags) {
    ENTER((word)stream, (word)event, flags);
    TRY(resolve(&stream));
    TRY(check(event, EVENT));
    if (flags == EXTERNAL && !stream->graph) return ILLEGAL_STATE;
    if (event->graph && event->graph->thread && !stream->graph) join(stream, event->graph);
    if (!stream->graph && event->last > stream->last) stream->last = event->last;
    order_wait(stream, event);
    return OK;
}

int cuLaunchHostFunc(object *stream, word function, word data) {
    ENTER((word)stream);
    TRY(resolve(&stream));
    return submit(stream, (work){.kind = CALL, .target = function, .source = data});
}

int cuEventCreate(object **event, unsigned flags) {
    ENTER(flags);
    TRY(need_context());
    *event = make(EVENT);
    (*event)->flags = flags;
    return OK;
}

int cuEventDestroy_v2(object *event) { ENTER((word)event); return destroy(event, EVENT); }

static int record(object *event, object *stream, unsigned flags) {
    TRY(resolve(&stream));
    TRY(check(event, EVENT));
    if (event->context != stream->context) return INVALID_HANDLE;
    if (flags == EXTERNAL && !stream->graph) return ILLEGAL_STATE;
    event->graph = flags == EXTERNAL ? NULL : stream->graph;
    event->last = stream->last;
    order_record(event, stream);
    return OK;
}

int cuEventRecord(object *event, object *stream) {
    ENTER((word)event, (word)stream);
    return record(event, stream, 0);
}

int cuEventRecordWithFlags(object *event, object *stream, unsigned flags) {
    ENTER((word)event, (word)stream, flags);
    return record(event, stream, flags);
}

int cuEventQuery(object *event) {
    ENTER((word)event);
    TRY(check(event, EVENT));
    TRY(may_wait(event));
    return has_finished(event->last) ? (order_host_after(event), OK) : NOT_READY;
}

int cuEventSynchronize(object *event) {
    ENTER((word)event);
    TRY(check(event, EVENT));
    TRY(may_wait(event));
    wait_for(event->last);
    order_host_after(event);
    return OK;
}

/* Each piece of work takes a millisecond. */
#define DEFINE_ELAPSED(name) \
    int name(float *milliseconds, object *start, object *end) { \
        ENTER((word)start, (word)end); \
        TRY(check(start, EVENT)); \
        TRY(check(end, EVENT)); \
        *milliseconds = (int64_t)(end->last - start->last); \
        return (start->flags | end->flags) & DISABLE_TIMING ? INVALID_HANDLE : OK; \
    }
DEFINE_ELAPSED(cuEventElapsedTime)
#if VERSION >= 12080
DEFINE_ELAPSED(cuEventElapsedTime_v2)
#endif

int cuThreadExchangeStreamCaptureMode(int *mode) {
    ENTER(*mode);
    int previous = thread_mode;
    thread_mode = *mode, *mode = previous;
    return OK;
}

int cuStreamIsCapturing(object *stream, int *status) {
    ENTER((word)stream);
    if ((word)stream < 2 && capturing_blocking_stream()) return CAPTURE_IMPLICIT;
    TRY(look_up(&stream));
    *status = stream->graph ? 1 + stream->graph->invalidated : 0;
    return OK;
}

int cuStreamBeginCapture_v2(object *stream, int mode) {
    ENTER((word)stream, mode);
    if ((word)stream < 2) return CAPTURE_UNSUPPORTED;
    TRY(look_up(&stream));
    if (stream->graph) return ILLEGAL_STATE;
    join(stream, make(GRAPH));
    stream->graph->mode = mode, stream->graph->thread = (word)pthread_self();
    return OK;
}

static void disband(object *graph) {
    for (object **link = &capturing; *link;) {
        if ((*link)->graph == graph) (*link)->graph = NULL, *link = (*link)->next_capture;
        else link = &(*link)->next_capture;
    }
    graph->thread = 0;
}

void discard_captures_in(object *context) {
    for (object *it = capturing; it;) {
        object *graph = it->context == context ? it->graph : NULL;
        if (graph) disband(graph), destroy(graph, GRAPH);
        it = graph ? capturing : it->next_capture;
    }
}

int cuStreamEndCapture(object *stream, object **out) {
    ENTER((word)stream);
    TRY(look_up(&stream));
    object *graph = stream->graph;
    if (!graph) return ILLEGAL_STATE;
    disband(graph);
    *out = graph->invalidated ? NULL : graph;
    return graph->invalidated ? (destroy(graph, GRAPH), CAPTURE_INVALIDATED) : OK;
}

int cuGraphInstantiateWithFlags(object **executable, object *graph, unsigned long long flags) {
    ENTER((word)graph, flags);
    TRY(check(graph, GRAPH));
    *executable = make(EXECUTABLE);
    (*executable)->first = graph->first;
    return OK;
}

int cuGraphExecUpdate_v2(object *executable, object *graph, int *result) {
    ENTER((word)executable, (word)graph);
    TRY(check(executable, EXECUTABLE));
    TRY(check(graph, GRAPH));
    work *old = executable->first, *new = graph->first;
    while (old && new && old->kind == new->kind) old = old->next, new = new->next;
    *result = old && new ? NODE_TYPE_CHANGED : old || new ? TOPOLOGY_CHANGED : 0;
    if (*result) return UPDATE_FAILURE;
    executable->first = graph->first;
    return OK;
}

int cuGraphLaunch(object *executable, object *stream) {
    ENTER((word)executable, (word)stream);
    TRY(check(executable, EXECUTABLE));
    TRY(resolve(&stream));
    for (work *item = executable->first; item; item = item->next) TRY(submit(stream, *item));
    return OK;
}

int cuGraphDestroy(object *graph) { ENTER((word)graph); return destroy(graph, GRAPH); }

int cuGraphExecDestroy(object *graph) { ENTER((word)graph); return destroy(graph, EXECUTABLE); }
