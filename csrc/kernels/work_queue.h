#pragma once

#include <atomic>
#include <cstdint>

#include "kernels/memory.h"

namespace reame::kernels {

/// Deals the chunks of one operation to its threads. Each works through a contiguous share, which keeps
/// its prefetches useful, and then helps with the shares of threads that were held up.
class WorkQueue {
public:
    struct alignas(kCacheLine) Share {
        std::int64_t next = 0;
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
            if (std::atomic_ref(shares_[owner].next).load(std::memory_order_relaxed) >= end) continue;
            for (std::int64_t chunk = take(owner); chunk < end; chunk = take(owner)) work(chunk);
        }
    }

private:
    [[nodiscard]] std::int64_t take(int owner) const {
        return std::atomic_ref(shares_[owner].next).fetch_add(1, std::memory_order_relaxed);
    }

    Share* shares_;
    int threads_;
    std::int64_t chunks_;
};

}  // namespace reame::kernels
