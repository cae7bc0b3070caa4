#include "kernels/attention.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml-cpu-impl.h>

#include <atomic>
#include <map>
#include <mutex>
#include <new>
#include <shared_mutex>

#include "kernels/attention_chunk.h"
#include "kernels/work_queue.h"

namespace reame::kernels {
namespace {

using Chunk = AttentionChunk<Isa>;

// A chunk's queries, sums and one tile of scores fit in L1 up to about this many rows.
constexpr int kChunkRows = 64;

/// Tells one run of a graph from every other, on any thread.
thread_local std::uint64_t announced_graph = 0;

bool is_covered(const AttentionNode& node) {
    const auto holds = [](const ggml_tensor& tensor, ggml_type type) {
        return tensor.type == type && tensor.nb[0] == ggml_type_size(type);
    };
    const auto is_cache = [&](const ggml_tensor& tensor) {
        return holds(tensor, GGML_TYPE_F16) || holds(tensor, GGML_TYPE_Q8_0) || holds(tensor, GGML_TYPE_Q4_0);
    };
    return holds(node.q, GGML_TYPE_F32) && is_cache(node.k) && is_cache(node.v) &&
           node.k.ne[2] == node.v.ne[2] && node.k.ne[3] == 1 && node.v.ne[3] == 1 &&
           (node.mask == nullptr || (holds(*node.mask, GGML_TYPE_F16) && node.mask->ne[2] == 1));
}

/// How a node's heads are cut into ranges. Each range of each bundle is a chunk.
struct HeadRanges {
    int unit = 1;  ///< A range is a multiple of this many heads.
    int units = 0;
    int count = 0;

    HeadRanges() = default;
    HeadRanges(const AttentionNode& node, int threads) {
        const int queries = std::min(node.queries(), kBundleQueries);
        const int wanted = divide_up(divide_up(node.heads() * queries, kChunkRows), threads) * threads;
        // Cutting through a group reads its keys twice, which pays only to give threads equal work.
        const bool has_many = node.queries() > kBundleQueries;
        unit = has_many && node.k.ne[2] * 2 >= threads ? node.group() : 1;
        units = node.heads() / unit;
        count = std::min(wanted, units);
    }

    [[nodiscard]] int first_head(int range) const { return units * range / count * unit; }
    [[nodiscard]] int most_heads() const { return divide_up(units, count) * unit; }
};

/// What attention keeps for the graphs of one thread pool.
class Attention {
public:
    explicit Attention(const CellPositions& positions) : positions_(positions) {}

    bool run(const ggml_compute_params& params, const AttentionNode& node) {
        if (params.ith == 0) prepare(node, params.nth);
        ggml_barrier(params.threadpool);
        if (plan_ == nullptr) return false;

        const std::span<const Bundle> bundles = plan_->bundles();
        Isa::Floats* scratch = &scratch_[params.ith * thread_scratch_];
        queue(params.nth).drain(params.ith, [&](std::int64_t chunk) {
            const auto range = static_cast<int>(chunk / std::ssize(bundles));
            const int first = ranges_.first_head(range);
            Chunk(node, *plan_, bundles[chunk % std::ssize(bundles)], first,
                  ranges_.first_head(range + 1) - first, scratch)
                .run();
        });
        return true;
    }

private:
    [[nodiscard]] WorkQueue queue(int threads) {
        return {shares_.data(), threads, std::ssize(plan_->bundles()) * ranges_.count};
    }

    /// Everything that allocates. No exception may cross ggml's threads, so without the memory for a
    /// plan the node goes to ggml, which needs none.
    void prepare(const AttentionNode& node, int threads) {
        try {
            plan_ = &plan_for(node);
            ranges_ = HeadRanges(node, threads);
            const std::size_t rows =
                static_cast<std::size_t>(ranges_.most_heads()) * plan_->bundles().front().queries;
            thread_scratch_ = Chunk::scratch_size(node, rows, plan_->most_tiles());
            scratch_.resize(std::max(scratch_.size(), thread_scratch_ * threads));
            shares_.resize(threads);
            for (int thread = 0; thread < threads; ++thread) queue(threads).open(thread);
        } catch (const std::bad_alloc&) {
            plan_ = nullptr;
        }
    }

    const AttentionPlan& plan_for(const AttentionNode& node) {
        if (std::exchange(graph_, announced_graph) != announced_graph) plans_.clear();
        const auto known = std::ranges::find_if(plans_, [&](const auto& plan) { return plan.serves(node); });
        return known != plans_.end() ? *known : plans_.emplace_back(node, positions_);
    }

    const CellPositions& positions_;
    std::uint64_t graph_ = 0;
    std::vector<AttentionPlan> plans_;  ///< One for each mask of that graph.
    std::vector<Isa::Floats> scratch_;
    // For the node at hand.
    const AttentionPlan* plan_ = nullptr;
    HeadRanges ranges_;
    std::size_t thread_scratch_ = 0;
    std::vector<WorkQueue::Share> shares_;
};

struct Registry {
    std::shared_mutex mutex;
    std::map<const ggml_threadpool*, Attention> by_pool;
};

Registry& registry() {
    static auto* const instance = new Registry;  // Never destroyed: a context may outlive it.
    return *instance;
}

Attention* attached_to(const ggml_threadpool* pool) {
    const std::shared_lock lock(registry().mutex);
    const auto found = registry().by_pool.find(pool);
    return found != registry().by_pool.end() ? &found->second : nullptr;
}

}  // namespace

void attach_attention(const ggml_threadpool* pool, const CellPositions* positions) {
    const std::scoped_lock lock(registry().mutex);
    registry().by_pool.try_emplace(pool, *positions);
}

void detach_attention(const ggml_threadpool* pool) {
    const std::scoped_lock lock(registry().mutex);
    registry().by_pool.erase(pool);
}

void announce_graph() {
    static constinit std::atomic<std::uint64_t> graphs = 0;
    announced_graph = ++graphs;
}

bool attend(const ggml_compute_params& params, const ggml_tensor& node) {
    const AttentionNode named(node);
    Attention* attention = attached_to(params.threadpool);
    return attention != nullptr && is_covered(named) && attention->run(params, named);
}

}  // namespace reame::kernels

#endif
