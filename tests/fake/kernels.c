/* Modules and launches. Every kernel and global exists, unless its name begins with "missing". */
#include <stdio.h>

#include "fake.h"

enum { INFO_LOG = 3, INFO_LOG_SIZE, ERROR_LOG, ERROR_LOG_SIZE };
enum { MAX_DYNAMIC_SHARED = 8, GLOBAL_BYTES = 64 };

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    object *stream;
    void *attributes;
    unsigned attribute_count;
} configuration;

/* Called during each launch, while the parameters can still be read. */
void (*fake_on_launch)(object *function, const configuration *, void **parameters, void **extra);
size_t fake_parameter_sizes[64], fake_parameter_count;

static void write_log(int which, const char *text, unsigned count, int *options, word *values) {
    word address = 0, size = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == which) address = values[i];
        if (options[i] == which + 1) size = (unsigned)values[i];
    }
    if (address) snprintf((char *)address, size, "%s", text);
}

int cuModuleLoadDataEx(object **module, const char *image, unsigned count, int *options, word *values) {
    ENTER(count, count ? options[0] : 0, count ? values[0] : 0);
    TRY(need_context());
    TRY(unsafe_in_capture());
    int is_binary = !strncmp(image, "\177ELF", 4) || !strncmp(image, "\x50\xed\x55\xba", 4);
    if (!is_binary && !strstr(image, ".target")) {
        write_log(ERROR_LOG, "line 1: no .target directive", count, options, values);
        return INVALID_PTX;
    }
    write_log(INFO_LOG, "nothing was compiled", count, options, values);
    *module = make(MODULE);
    return OK;
}

int cuModuleLoadData(object **module, const char *image) {
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

int cuModuleUnload(object *module) {
    ENTER((word)module);
    TRY(check(module, MODULE));
    if (current() != module->context) return fault("the module's context is not current");
    TRY(unsafe_in_capture());
    wait_for_all();
    if (module->values[0]) release(module->values[0]);
    return destroy(module, MODULE);
}

int cuModuleGetFunction(object **function, object *module, const char *name) {
    ENTER((word)module);
    TRY(check(module, MODULE));
    if (!strncmp(name, "missing", 7)) return NOT_FOUND;
    *function = make(FUNCTION);
    (*function)->parent = module;
    (*function)->values[0] = 1024, (*function)->values[MAX_DYNAMIC_SHARED] = 48 << 10;
    return OK;
}

int cuModuleGetGlobal_v2(word *address, size_t *size, object *module, const char *name) {
    ENTER((word)module);
    TRY(check(module, MODULE));
    if (!strncmp(name, "missing", 7)) return NOT_FOUND;
    enum memory kind = strncmp(name, "managed", 7) ? GLOBAL : MANAGED;
    if (!module->values[0]) TRY(allocate(&module->values[0], GLOBAL_BYTES, kind, module->context));
    *address = module->values[0], *size = GLOBAL_BYTES;
    return OK;
}

int cuFuncGetAttribute(int *value, unsigned attribute, object *function) {
    ENTER(attribute, (word)function);
    TRY(check(function, FUNCTION));
    if (attribute > 15) return INVALID_VALUE;
    *value = function->values[attribute];
    return OK;
}

int cuFuncSetAttribute(object *function, unsigned attribute, int value) {
    ENTER((word)function, attribute, value);
    TRY(check(function, FUNCTION));
    if (attribute > 15 || (attribute == MAX_DYNAMIC_SHARED && value > 227 << 10)) return INVALID_VALUE;
    function->values[attribute] = value;
    return OK;
}

#if VERSION >= 12040
int cuFuncGetParamInfo(object *function, size_t index, size_t *offset, size_t *size) {
    ENTER((word)function, index);
    if (index >= fake_parameter_count) return INVALID_VALUE;
    *offset = 0;
    for (size_t i = 0; i <= index; i++) { /* each is aligned to its size, or to 16 at most */
        size_t length = fake_parameter_sizes[i], alignment = (length | 16) & -(length | 16);
        *offset = (*offset + alignment - 1) / alignment * alignment + (i < index ? length : 0);
    }
    if (size) *size = fake_parameter_sizes[index];
    return OK;
}
#endif

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, object *function, int threads, size_t shared) {
    ENTER((word)function, threads, shared);
    if (threads <= 0) return INVALID_VALUE;
    *blocks = 2048 / threads;
    return check(function, FUNCTION);
}

int cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, object *function, void *callback,
                                     size_t shared, int limit) {
    ENTER((word)function, (word)callback, shared, limit);
    *threads = limit ? limit : 1024, *blocks = 132 * (2048 / *threads);
    return check(function, FUNCTION);
}

/* The grid is taken for one cluster. */
int cuOccupancyMaxActiveClusters(int *clusters, object *function, const configuration *how) {
    ENTER((word)function, how->grid[0], how->block[0]);
    *clusters = 132 * (2048 / how->block[0]) / how->grid[0];
    return check(function, FUNCTION);
}

static int launch(const configuration *launch, object *function, void **parameters, void **extra) {
    object *stream = launch->stream;
    TRY(check(function, FUNCTION));
    TRY(resolve(&stream));
    if (stream->context != function->parent->context) return INVALID_HANDLE;
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    if (!threads || threads > 1024 || !launch->grid[0] || !launch->grid[1] || !launch->grid[2] ||
        launch->shared_bytes > function->values[MAX_DYNAMIC_SHARED])
        return INVALID_VALUE;
    if (fake_on_launch) fake_on_launch(function, launch, parameters, extra);
    work item = {.kind = KERNEL};
    for (size_t i = 0, found = 0; parameters && i < fake_parameter_count; i++)
        if (fake_parameter_sizes[i] % sizeof(word) == 0 && found < MOST_POINTERS)
            memcpy(&item.pointers[found++], parameters[i], sizeof(word)); /* or a struct's first field */
    return submit(stream, item);
}

int cuLaunchKernelEx(const configuration *how, object *function, void **parameters, void **extra) {
    ENTER((word)function, (word)how->stream, how->grid[0], how->block[0], how->shared_bytes);
    return launch(how, function, parameters, extra);
}

int cuLaunchKernel(object *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, object *stream, void **parameters, void **extra) {
    ENTER((word)function, (word)stream, gx, bx, shared);
    configuration how = {{gx, gy, gz}, {bx, by, bz}, shared, stream, NULL, 0};
    return launch(&how, function, parameters, extra);
}

/* A tensor map is its arguments as words: the address, the type, the rank, the swizzle, the promotion
 * and the fill, and then the extents, the strides, the box and the steps of two axes at most. */
int cuTensorMapEncodeTiled(word *map, int type, unsigned rank, word address, const uint64_t *extents,
                           const uint64_t *strides, const unsigned *box, const unsigned *steps,
                           int interleave, int swizzle, int promotion, int fill) {
    ENTER(type, rank, address, interleave);
    TRY(need_context());
    word words[16] = {address, type, rank, swizzle, promotion, fill};
    for (unsigned i = 0; i < rank && i < 2; i++) {
        words[6 + i] = extents[i], words[10 + i] = box[i], words[12 + i] = steps[i];
        if (i + 1 < rank) words[8 + i] = strides[i];
    }
    memcpy(map, words, sizeof words);
    return OK;
}
