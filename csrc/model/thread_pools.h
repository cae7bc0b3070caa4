#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "model/kernel_hook.h"
#include "model/kernel_threads.h"

struct llama_batch_ext;
struct llama_context;

namespace reame {

struct alignas(2 * sizeof(int)) ThreadCounts {
    int decode = 1;
    int prefill = 1;
};

/// The threads of a context, which differ with the width of a pass and may change between passes. Each
/// number has a pool of its own, since it decides whether they keep to their CPUs. An idle pool sleeps.
class ThreadPools {
public:
    explicit ThreadPools(ThreadCounts counts) { choose(counts); }

    /// Any thread may call it. It applies from the next pass.
    void choose(ThreadCounts counts);
    /// Our kernels are to compute the attention over `memory`. Call it before any pass.
    void claim_attention(const llama_memory_i& memory) { memory_ = &memory; }

    /// Runs a batch of `width` tokens, on the threads for that width. False when it failed.
    [[nodiscard]] bool decode(llama_context* context, llama_batch_ext* batch, int width);

private:
    struct Pool {
        Pool(int count, const llama_memory_i* memory);

        KernelThreads threads;
        std::optional<AttentionClaim> attention;
    };

    std::atomic<ThreadCounts> counts_;
    const llama_memory_i* memory_ = nullptr;
    /// None is ever dropped, for a context goes back to its last pool to pause it.
    std::map<int, Pool> pools_;
};

}  // namespace reame
