# Draft sources in C. The engine calls them on its own thread, without the GIL. See docs/speculation.md.

from cpython.pycapsule cimport PyCapsule_New, PyCapsule_SetContext
from libc.stdint cimport int32_t

# Given the `count` tokens so far, writes at most `room` tokens to `draft` and returns how many.
ctypedef int (*draft_function)(const int32_t* tokens, int count, int32_t* draft, int room, void* data) noexcept nogil


cdef inline object draft_source(draft_function function, void* data):
    """An entry for `Engine(draft_sources=[...])`. `data` is passed to every call, and must outlive the engine."""
    capsule = PyCapsule_New(<void*>function, b"reame.drafts.draft_function", NULL)
    PyCapsule_SetContext(capsule, data)
    return capsule
