#include "model/kernel_threads.h"

#include <ggml-cpu.h>
#include <sched.h>

#include "model/runtime.h"

namespace reame {
namespace {

// How long idle threads spin before they sleep, in ggml's units of a few milliseconds. This bridges the
// gap between passes. The default of 50 would hold every CPU long after a reply has ended.
constexpr int kPoll = 2;

/// The CPUs that the calling thread may run on, or none where threads cannot be placed.
std::vector<int> allowed_cpus() {
    std::vector<int> cpus;
#ifdef __linux__
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof(set), &set) != 0) return cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
#endif
    return cpus;
}

/// A refusal costs only speed.
void allow_cpus([[maybe_unused]] const std::vector<int>& cpus) {
#ifdef __linux__
    cpu_set_t set{};
    for (const int cpu : cpus) CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
#endif
}

std::vector<int> cpus_for(int threads) {
    std::vector<int> cpus = allowed_cpus();
    if (threads < 2 || threads != std::ssize(cpus) || cpus.back() >= GGML_MAX_N_THREADS) cpus.clear();
    return cpus;
}

}  // namespace

KernelThreads::KernelThreads(int count)
    : cpus_(cpus_for(count)),
      pool_(nullptr, cpu_backend_function<decltype(ggml_threadpool_free)>("ggml_threadpool_free")) {
    ggml_threadpool_params params = ggml_threadpool_params_default(count);
    params.poll = kPoll;
    params.strict_cpu = !cpus_.empty();
    for (const int cpu : cpus_) params.cpumask[cpu] = true;
    const Affinity affinity(*this);  // ggml pins the caller as well, and would leave it there.
    pool_.reset(cpu_backend_function<decltype(ggml_threadpool_new)>("ggml_threadpool_new")(&params));
}

KernelThreads::Affinity::Affinity(const KernelThreads& threads) {
    if (threads.cpus_.empty()) return;
    before_ = allowed_cpus();
    allow_cpus({threads.cpus_.back()});
}

KernelThreads::Affinity::~Affinity() {
    if (!before_.empty()) allow_cpus(before_);
}

}  // namespace reame
