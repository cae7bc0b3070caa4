#pragma once

#include <cstdint>

#include "kernels/memory.h"

namespace reame::kernels {

/// Deals the chunks of one operation to its threads. Each works through a contiguous share, which keeps
/// its prefetches useful, and then helps with the shares of threads that were held up.
class WorkQueue {
public:
    struct alignas(kCacheLine) Share {
        std::int64_t next = 0;  ///< Taken with the compiler's atomics, for libc++ 18 has no `atomic_ref`.
    };

    /// `shares` has an entry for each thread, and is the same for all of them.
    WorkQueue(Share* shares, int threads, std::int64_t chunks)
        : shares_(shares), threads_(threads), chunks_(chunks) {}

    [[nodiscard]] std::int64_t first_of(int thread) const { return chunks_ * thread / threads_; }

    /// A barrier must separate the opening of every share from any `drain`.
    void open(int thread) const { shares_[thread].next = first_of(thread); }

    template <typename Work>
    void drain(int thread, const Work& work) const {
        for (int turn = 0; turn < threads_; ++turn) {
            const int owner = (thread + turn) % threads_;
            const std::int64_t end = first_of(owner + 1);
            // Looking first spares a write to the line of every thread that has finished.
            if (__atomic_load_n(&shares_[owner].next, __ATOMIC_RELAXED) >= end) continue;
            for (std::int64_t chunk = take(owner); chunk < end; chunk = take(owner)) work(chunk);
        }
    }

private:
    [[nodiscard]] std::int64_t take(int owner) const {
        return __atomic_fetch_add(&shares_[owner].next, 1, __ATOMIC_RELAXED);
    }

    Share* shares_;
    int threads_;
    std::int64_t chunks_;
};

}  // namespace reame::kernels
