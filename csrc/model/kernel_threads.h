#pragma once

#include <memory>
#include <vector>

struct ggml_threadpool;

namespace reame {

/// The threads that compute a pass. The caller is one of them. Without a pool of its own, ggml would
/// start the others again for every pass.
///
/// They spin at hundreds of barriers in a pass, so two that share a CPU lose a time slice at each, and
/// the pass takes many times as long. The system puts them together whenever another program wants
/// a CPU and none is spare. So when there is a thread for every CPU, each keeps to its own.
class KernelThreads {
public:
    /// Keeps the calling thread to its CPU, and afterwards gives it back the ones it had.
    class Affinity {
    public:
        explicit Affinity(const KernelThreads& threads);
        Affinity(const Affinity&) = delete;
        Affinity& operator=(const Affinity&) = delete;
        ~Affinity();

    private:
        std::vector<int> before_;
    };

    explicit KernelThreads(int count);

    [[nodiscard]] ggml_threadpool* get() const { return pool_.get(); }

private:
    std::vector<int> cpus_;  ///< One for each thread, the caller's last; or none, if they roam.
    std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> pool_;
};

}  // namespace reame
