/* Which work is sure to come after which, by streams, events and the host's waits. */
#include "fake.h"

enum { MOST_STREAMS = 256 };

static enum checking checking;
static uint64_t round;
static int count, stream_count;
static works seen_by_host;
static object *streams[MOST_STREAMS], *homes[MOST_TRACKED];

/* Starts a new round, in which all earlier work counts as finished. */
void fake_check_order(enum checking what) {
    checking = what, round++, count = stream_count = 0;
    seen_by_host = (works){{0}};
}

static void add_all(works *to, const works *from) {
    for (int i = 0; i < MOST_TRACKED / 64; i++) to->bits[i] |= from->bits[i];
}

static int has_all(const works *set, const works *wanted) {
    for (int i = 0; i < MOST_TRACKED / 64; i++)
        if (wanted->bits[i] & ~set->bits[i]) return 0;
    return 1;
}

static void add(works *to, int number) { to->bits[number / 64] |= 1ull << number % 64; }

static works *follows(object *it) {
    if (it->round != round) {
        it->round = round, it->follows = (works){{0}};
        if (it->kind == STREAM && stream_count < MOST_STREAMS) streams[stream_count++] = it;
    }
    return &it->follows;
}

/* What the stream's next step comes after. The default stream and blocking ones take turns. */
static works *catch_up(object *stream) {
    works *set = follows(stream);
    add_all(set, &seen_by_host);
    for (int i = 0; i < stream_count; i++) {
        object *other = streams[i];
        int takes_turns = (is_default(stream) || is_default(other))
            && !((stream->flags | other->flags) & NON_BLOCKING);
        if (other->context == stream->context && takes_turns) add_all(set, &other->follows);
    }
    return set;
}

static void touch(word address, int is_write, int is_free, const works *before) {
    block *it = find(address);
    if (!it) return;
    if (it->round != round) it->round = round, it->reads = it->writes = (works){{0}};
    int is_ordered = has_all(before, &it->writes) && (!is_write || has_all(before, &it->reads));
    if (!is_ordered && is_free) fault("the free is not ordered after work on its memory");
    else if (!is_ordered && checking == ALL_WORK) fault("the work races with other work");
    add(is_write ? &it->writes : &it->reads, count);
}

void order_work(object *stream, const work *item) {
    if (!checking) return;
    if (count == MOST_TRACKED) {
        fault("there is too much work to check its order");
        return;
    }
    works *before = catch_up(stream);
    homes[count] = stream->context;
    add(before, count);
    if (item->kind == COPY) touch(item->source, 0, 0, before);
    if (item->kind != CALL) touch(item->target, 1, item->kind == FREE, before);
    for (int i = 0; i < MOST_POINTERS; i++) touch(item->pointers[i], 1, 0, before);
    count++;
}

void order_record(object *event, object *stream) {
    if (checking && !stream->graph) *follows(event) = *catch_up(stream);
}

void order_wait(object *stream, object *event) {
    if (checking && !stream->graph) add_all(catch_up(stream), follows(event));
}

void order_host_after(object *it) {
    if (checking) add_all(&seen_by_host, it->kind == STREAM ? catch_up(it) : follows(it));
}

void order_host_after_all(const object *context) {
    for (int i = 0; checking && i < count; i++)
        if (homes[i] == context) add(&seen_by_host, i);
}
