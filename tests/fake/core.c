/* The record of calls, injected failures, handles, and the queue of work. */
#include <pthread.h>
#include <stdio.h>

#include "fake.h"

enum { MAX_CALLS = 1 << 18, MAX_RULES = 8 };

struct call { const char *symbol; word context, arguments[6]; } fake_calls[MAX_CALLS];
int fake_wait_count, fake_call_count, fake_recording = 1, fake_fault_count, fake_live[EXECUTABLE + 1];
char fake_last_fault[200];

static struct { char name[64]; int status, times; } rules[MAX_RULES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static __thread const char *running;
static __thread int is_worker;
/* What happens at one later call of this thread: `pause` runs as if the driver were slow. */
static __thread struct { int countdown, status; void (*pause)(void); const char *sprung_at; } trap;
static int initialized, forked, has_worker, lazy;
static uint64_t ids, submitted, finished, wanted;
static work *first, *end;

/* Compare a symbol with a name, which may lack the symbol's _v2. */
static int is_named(const char *symbol, const char *name) {
    size_t length = strlen(name);
    return !strncmp(symbol, name, length) && (!symbol[length] || symbol[length] == '_');
}

int enter(const char *symbol, const word *arguments) {
    if (forked) return NOT_INITIALIZED;
    int is_trapped = trap.countdown && !--trap.countdown;
    if (is_trapped) trap.sprung_at = symbol;
    if (is_trapped && trap.pause) trap.pause();
    pthread_mutex_lock(&lock);
    running = symbol;
    if (fake_recording && fake_call_count < MAX_CALLS) {
        struct call *call = &fake_calls[fake_call_count++];
        *call = (struct call){symbol, (word)current(), {0}};
        memcpy(call->arguments, arguments, sizeof call->arguments);
    }
    if (is_worker) return fault("called from a host callback"), NOT_PERMITTED;
    if (is_trapped && trap.status) return trap.status;
    for (int i = 0; i < MAX_RULES; i++)
        if (rules[i].times && is_named(symbol, rules[i].name)) return rules[i].times--, rules[i].status;
    if (initialized || is_named(symbol, "cuInit")) return OK;
    return is_named(symbol, "cuDriverGetVersion") ? OK : NOT_INITIALIZED;
}

void leave(int *status) {
    (void)status;
    if (!forked) pthread_mutex_unlock(&lock);
}

int fault(const char *what) {
    fake_fault_count++;
    snprintf(fake_last_fault, sizeof fake_last_fault, "%s: %s", running ? running : "work", what);
    return INVALID_HANDLE;
}

object *make(enum kind kind) {
    object *it = calloc(1, sizeof *it);
    *it = (object){.kind = kind, .alive = 1, .id = ++ids};
    if (kind != CONTEXT && current()) it->context = current(), it->context_id = current()->id;
    if (it->context) it->context->owned[kind]++;
    fake_live[kind]++;
    return it;
}

int check(object *it, enum kind kind) {
    if (!it || it->kind != kind) return INVALID_HANDLE;
    if (!it->alive || (it->parent && !it->parent->alive)) return fault("the handle was destroyed");
    if (it->context && (!it->context->alive || it->context->id != it->context_id))
        return fault("the handle's context is gone");
    return OK;
}

int destroy(object *it, enum kind kind) {
    TRY(check(it, kind));
    it->alive = 0;
    fake_live[kind]--;
    if (it->context) it->context->owned[kind]--;
    for (int each = STREAM; kind == CONTEXT && each < GRAPH; each++) fake_live[each] -= it->owned[each];
    return OK;
}

static void perform(work *item) {
    if (item->kind == CALL) {
        pthread_mutex_unlock(&lock);
        ((void (*)(void *))item->target)((void *)item->source);
        pthread_mutex_lock(&lock);
    } else if (item->kind == FREE) {
        release(item->target);
    } else if (item->kind == KERNEL) {
        for (int i = 0; i < MOST_POINTERS; i++)
            if (is_freed(item->pointers[i])) fault("a kernel used freed memory");
    } else if (is_freed(item->target) || (item->kind == COPY && is_freed(item->source))) {
        fault("queued work used freed memory");
    } else if (item->kind == COPY) {
        memmove((void *)item->target, (void *)item->source, item->size);
    } else if (item->kind == FILL) {
        for (word i = 0; i < item->size; i++)
            memcpy((char *)item->target + i * item->width, &item->source, item->width);
    }
}

static void *run_queue(void *unused) {
    is_worker = 1;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!first || (lazy && finished >= wanted)) pthread_cond_wait(&progress, &lock);
        work *item = first;
        first = item->next;
        perform(item);
        free(item);
        finished++;
        pthread_cond_broadcast(&progress);
    }
    return unused;
}

static void append(work **head, work **tail, work item) {
    work *copy = malloc(sizeof *copy);
    *copy = item, copy->next = NULL;
    *(*head ? &(*tail)->next : head) = copy;
    *tail = copy;
}

int submit(object *stream, work item) {
    if (stream->graph) {
        if (stream->graph->invalidated) return CAPTURE_INVALIDATED;
        append(&stream->graph->first, &stream->graph->end, item);
        return OK;
    }
    stream->last = ++submitted;
    order_work(stream, &item);
    if (!lazy && item.kind != CALL && finished + 1 == submitted) {
        perform(&item);
        finished++;
        return OK;
    }
    append(&first, &end, item);
    pthread_t worker;
    if (!has_worker) has_worker = !pthread_create(&worker, NULL, run_queue, NULL);
    pthread_cond_broadcast(&progress);
    return OK;
}

void wait_for(uint64_t number) {
    fake_wait_count += finished < number;
    if (number > wanted) wanted = number;
    pthread_cond_broadcast(&progress);
    while (finished < number) pthread_cond_wait(&progress, &lock);
}

void wait_for_all(void) { wait_for(submitted); }

int has_finished(uint64_t number) { return finished >= number; }

/* While lazy, work runs only when something waits for it. */
void fake_set_lazy(int on) {
    pthread_mutex_lock(&lock);
    lazy = on;
    if (!on) wait_for_all();
    pthread_mutex_unlock(&lock);
}

void fake_fail(const char *name, int status, int times) {
    int i = 0;
    while (i < MAX_RULES - 1 && rules[i].times) i++;
    snprintf(rules[i].name, sizeof rules[i].name, "%s", name);
    rules[i].status = status, rules[i].times = times;
}

void fake_stop_failing(void) { memset(rules, 0, sizeof rules); }

void fake_set_trap(int countdown, int status, void (*pause)(void)) {
    trap.countdown = countdown, trap.status = status, trap.pause = pause, trap.sprung_at = NULL;
}

const char *fake_remove_trap(void) {
    trap.countdown = 0;
    return trap.sprung_at;
}

/* Memory of another library, whose allocator waits for nothing. */
word fake_allocate(size_t size) {
    word address = 0;
    pthread_mutex_lock(&lock);
    allocate(&address, size, POOL, current());
    pthread_mutex_unlock(&lock);
    return address;
}

void fake_release(word address) {
    pthread_mutex_lock(&lock);
    release(address);
    pthread_mutex_unlock(&lock);
}

static void in_child(void) { forked = 1; }

int cuInit(unsigned flags) {
    ENTER(flags);
    if (!initialized) pthread_atfork(NULL, NULL, in_child);
    initialized = 1;
    return OK;
}

int cuDriverGetVersion(int *version) { ENTER(); *version = VERSION; return OK; }

int cuGetErrorString(int status, const char **text) {
    *text = status < 1000 ? "a status of the fake driver" : NULL;
    return *text ? OK : INVALID_VALUE;
}

int cuGetErrorName(int status, const char **text) {
    *text = status < 1000 ? "CUDA_ERROR_FAKE" : NULL;
    return *text ? OK : INVALID_VALUE;
}
