"""Finds the references and the memory that C forgets to give back."""

import gc
import sys
import tracemalloc


def assert_no_leak(exercise, watched):
    def counts(rounds):
        for _ in range(rounds):
            exercise()
        gc.collect()
        # The interpreter's cache of attributes keeps the names that were looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return [sys.getrefcount(it) for it in watched], tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (before, memory_before), (after, memory_after) = counts(100), counts(300)
    finally:
        tracemalloc.stop()
    assert after == before, "a reference count has changed"
    assert memory_after - memory_before < 300 * 16, "memory has grown"
