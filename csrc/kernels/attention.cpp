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

// A chunk's rows stay in L2.
constexpr int kChunkRows = 256;
// Enough for a thread that finishes early to find work.
constexpr int kChunksForThread = 4;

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

/// The wider a bundle, the more rows share the conversion of a tile.
int bundle_queries_for(const AttentionNode& node, int threads) {
    constexpr int kFewest = 16;
    const int most =
        std::min(kChunkRows / node.group(), node.queries() * node.heads() / (kChunksForThread * threads));
    return divide_up(node.queries(), divide_up(node.queries(), std::max(kFewest, most)));
}

/// How a node's heads are cut into ranges. Each range of each bundle is a chunk.
struct HeadRanges {
    int unit = 1;  ///< A range is a multiple of this many heads.
    int units = 0;
    int count = 0;
    /// Whether there are two threads for each chunk, one for each half. A narrow pass waits for memory, which
    /// delivers whole cells much sooner than some of the heads of each.
    bool in_pairs = false;

    HeadRanges() = default;
    HeadRanges(const AttentionNode& node, std::span<const Bundle> bundles, int threads) {
        const auto shared_heads = static_cast<int>(node.k.ne[2]);
        const int least = divide_up(node.heads() * bundles.front().queries, kChunkRows);
        in_pairs = bundles.size() == 1 && least * kHalves <= threads && threads % kHalves == 0;
        const int teams = in_pairs ? threads / kHalves : threads;
        // Cutting through a group converts its tiles twice, which pays only to give threads equal work.
        unit = shared_heads * static_cast<int>(bundles.size()) >= kChunksForThread * teams ? node.group() : 1;
        units = node.heads() / unit;
        count = std::min(divide_up(least, teams) * teams, units);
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
        if (is_new_) {
            allocating([&] {
                for (std::size_t i = params.ith; i < plan_->bundles().size(); i += params.nth)
                    plan_->fill(node, i);
            });
            ggml_barrier(params.threadpool);
        }
        if (has_failed_) return false;

        if (ranges_.in_pairs) {
            run_in_pairs(params, node);
        } else {
            run_from_queue(params, node);
        }
        return true;
    }

private:
    void run_from_queue(const ggml_compute_params& params, const AttentionNode& node) {
        const std::span<const Bundle> bundles = plan_->bundles();
        Chunk& chunk = chunks_[params.ith];
        queue(params.nth).drain(params.ith, [&](std::int64_t index) {
            // Later bundles see more, so they come first, and the small ones even out the end.
            const auto range = static_cast<int>(index / std::ssize(bundles));
            chunk.begin(node, bundles.rbegin()[index % std::ssize(bundles)], ranges_.first_head(range),
                        ranges_.first_head(range + 1));
            for (int half = 0; half < kHalves; ++half) chunk.add_half(half);
            chunk.finish(chunk);
        });
    }

    void run_in_pairs(const ggml_compute_params& params, const AttentionNode& node) {
        const int range = params.ith / kHalves;
        const int half = params.ith % kHalves;
        Chunk& chunk = chunks_[params.ith];
        if (range < ranges_.count) {
            chunk.begin(node, plan_->bundles().front(), ranges_.first_head(range),
                        ranges_.first_head(range + 1));
            chunk.add_half(half);
        }
        ggml_barrier(params.threadpool);
        if (range < ranges_.count && half == 0) chunk.finish(chunks_[params.ith + 1]);
    }

    [[nodiscard]] WorkQueue queue(int threads) {
        return {shares_.data(), threads, std::ssize(plan_->bundles()) * ranges_.count};
    }

    /// No exception may cross ggml's threads, so without the memory for a plan the rest of the graph's
    /// attention goes to ggml, which needs none.
    template <typename Work>
    void allocating(const Work& work) {
        try {
            if (!has_failed_) work();
        } catch (const std::bad_alloc&) {
            has_failed_ = true;
        }
    }

    void prepare(const AttentionNode& node, int threads) {
        if (std::exchange(graph_, announced_graph) != announced_graph) {
            plans_.clear();
            has_failed_ = false;
        }
        allocating([&] {
            const auto known =
                std::ranges::find_if(plans_, [&](const auto& plan) { return plan.serves(node); });
            is_new_ = known == plans_.end();
            plan_ =
                is_new_ ? &plans_.emplace_back(node, positions_, bundle_queries_for(node, threads)) : &*known;
            ranges_ = HeadRanges(node, plan_->bundles(), threads);
            chunks_.resize(threads);
            for (Chunk& chunk : chunks_)
                chunk.reserve(
                    node, static_cast<std::size_t>(ranges_.most_heads()) * plan_->bundles().front().queries);
            shares_.resize(threads);
            for (int thread = 0; thread < threads; ++thread) queue(threads).open(thread);
        });
    }

    const CellPositions& positions_;
    std::uint64_t graph_ = 0;
    std::vector<AttentionPlan> plans_;  ///< One for each mask of that graph.
    std::atomic<bool> has_failed_ = false;
    std::vector<Chunk> chunks_;  ///< One for each thread.
    // For the node at hand.
    AttentionPlan* plan_ = nullptr;
    bool is_new_ = false;
    HeadRanges ranges_;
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

bool has_own_attention(const ggml_threadpool* pool) { return attached_to(pool) != nullptr; }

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
