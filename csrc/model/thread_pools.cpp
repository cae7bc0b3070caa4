#include "model/thread_pools.h"

#include <llama.h>

#include <stdexcept>

namespace reame {
namespace {

// Up to here a pass mostly waits for memory, and beyond it for arithmetic.
constexpr int kWidestDecode = 16;

}  // namespace

ThreadPools::Pool::Pool(int count, const llama_memory_i* memory) : threads(count) {
    if (memory != nullptr) attention.emplace(threads.get(), *memory);
}

void ThreadPools::choose(ThreadCounts counts) {
    for (const int count : {counts.decode, counts.prefill}) {
        if (count < 1 || count > GGML_MAX_N_THREADS) throw std::invalid_argument("no such number of threads");
    }
    counts_ = counts;
}

bool ThreadPools::decode(llama_context* context, llama_batch_ext* batch, int width) {
    const ThreadCounts counts = counts_;
    const int count = width <= kWidestDecode ? counts.decode : counts.prefill;
    const KernelThreads& threads = pools_.try_emplace(count, count, memory_).first->second.threads;
    llama_attach_threadpool(context, threads.get(), threads.get());
    llama_set_n_threads(context, count, count);
    const KernelThreads::Affinity affinity(threads);
    return llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0;
}

}  // namespace reame
