// Compiled into ggml-cpu.c ahead of its own text.
//
// ggml's threads wait for one another hundreds of times a pass, by spinning. When the thread they wait
// for has lost its core, to a neighbour or to our own HTTP server, each such wait burns a whole time
// slice and a pass takes seconds. These macros leave ggml's definition of its pause alone, under another
// name, and make every call of it offer the core to others now and then.
#pragma once

#include <sched.h>

// A definition reads `ggml_thread_cpu_relax(void)`, and a call has nothing between the brackets.
#define ggml_thread_cpu_relax(parameters) REAME_RELAX_##parameters
#define REAME_RELAX_void reame_pause(void)
#define REAME_RELAX_ (reame_pause(), reame_yield_sometimes())

static inline void reame_yield_sometimes(void) {
    // A few microseconds of pauses: longer than most waits, and long against the system call.
    enum { kPauses = 256 };
    static _Thread_local unsigned pauses;
    if (++pauses % kPauses == 0) sched_yield();
}
