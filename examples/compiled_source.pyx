"""The same source as draft_source.py, in C and without the GIL.

    cythonize -i compiled_source.pyx
    reame.Engine(MODEL, draft_sources=[compiled_source.go_round_again])
"""

from libc.stdint cimport int32_t

from reame.drafts cimport draft_source

cdef int period = 4


cdef int repeat(const int32_t* tokens, int count, int32_t* draft, int room, void* data) noexcept nogil:
    cdef int length = (<int*>data)[0]
    cdef int i
    if count < length:
        return 0
    for i in range(room):
        draft[i] = tokens[count - length + i % length]
    return room


go_round_again = draft_source(repeat, &period)
