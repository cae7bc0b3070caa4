#include "kernels/matmul.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml-cpu-impl.h>

#include <algorithm>

#include "kernels/q4_k.h"
#include "kernels/q6_k.h"
#include "kernels/q8_0.h"
#include "kernels/work_queue.h"

namespace reame::kernels {
namespace {

using Index = std::int64_t;

// Enough tokens to make unpacking cheap, and few enough that their activations stay in L2.
constexpr Index kBandTokens = 64;
// A little more than memory delivers to one core within its latency.
constexpr std::ptrdiff_t kPrefetchBytes = 3072;

Index panels_of(const ggml_tensor& weights) { return divide_up(weights.ne[1], kPanelRows); }

/// A token's row of the activations or of the product, counted across their outer dimensions.
float* row_of(const ggml_tensor& tensor, Index token) {
    const Index outer = token / tensor.ne[1];
    return reinterpret_cast<float*>(
        static_cast<std::byte*>(tensor.data) + (token % tensor.ne[1] * tensor.nb[1]) +
        (outer % tensor.ne[2] * tensor.nb[2]) + (outer / tensor.ne[2] * tensor.nb[3]));
}

/// One product, as one thread sees it. A task is a panel of rows by a band of tokens.
template <typename Format>
class Product {
    using Packed = Format::Packed;
    using Input = Format::Input;
    using Sums = PanelFloats<Isa>;
    static_assert(sizeof(Packed) == kPanelRows * sizeof(typename Format::Source));

public:
    static std::size_t packed_size(const ggml_tensor& weights) {
        return panels_of(weights) * blocks_of(weights) * sizeof(Packed);
    }

    /// The rows that fill up the last panel keep the zeros of a new buffer.
    static void pack(ggml_tensor& weights, const void* source) {
        const Index blocks = blocks_of(weights);
        const auto* next = static_cast<const Format::Source*>(source);
        for (Index row = 0; row < weights.ne[1]; ++row) {
            Packed* panel = static_cast<Packed*>(weights.data) + (row / kPanelRows * blocks);
            for (Index i = 0; i < blocks; ++i)
                Format::pack(*next++, static_cast<int>(row % kPanelRows), panel[i]);
        }
    }

    static std::size_t work_size(const ggml_tensor& product, int threads) {
        return kCacheLine + (threads * sizeof(WorkQueue::Share)) +
               (ggml_nrows(&product) *
                ((blocks_of(*product.src[0]) * sizeof(Input)) + sizeof(float*) + sizeof(float)));
    }

    static void multiply(const ggml_compute_params& params, ggml_tensor& product) {
        const Product self(params, product);
        const WorkQueue queue(self.shares_, params.nth, divide_up(self.tokens_, kBandTokens) * self.panels_);
        queue.open(params.ith);
        const auto* first =
            reinterpret_cast<const std::byte*>(self.panel(queue.first_of(params.ith) % self.panels_));
        for (std::ptrdiff_t i = 0; i < kPrefetchBytes; i += kCacheLine) __builtin_prefetch(first + i);
        self.quantize(self.tokens_ * params.ith / params.nth, self.tokens_ * (params.ith + 1) / params.nth);
        ggml_barrier(params.threadpool);
        queue.drain(params.ith,
                    [&](Index task) { self.run(task % self.panels_, task / self.panels_ * kBandTokens); });
    }

private:
    static Index blocks_of(const ggml_tensor& weights) { return weights.ne[0] / Format::kColumns; }

    Product(const ggml_compute_params& params, const ggml_tensor& product)
        : product_(product),
          tokens_(ggml_nrows(&product)),
          panels_(panels_of(*product.src[0])),
          blocks_(blocks_of(*product.src[0])),
          shares_(reinterpret_cast<WorkQueue::Share*>(align_up(params.wdata, kCacheLine))),
          results_(reinterpret_cast<float**>(shares_ + params.nth)),
          inputs_(reinterpret_cast<Input*>(results_ + tokens_)),
          factors_(reinterpret_cast<float*>(inputs_ + (tokens_ * blocks_))) {}

    [[nodiscard]] const Packed* panel(Index index) const {
        return static_cast<const Packed*>(product_.src[0]->data) + (index * blocks_);
    }
    [[nodiscard]] Index band_width(Index first_token) const {
        return std::min(kBandTokens, tokens_ - first_token);
    }

    /// A band's activations are laid out in the order of their use: by block, then by token.
    void quantize(Index begin, Index end) const {
        const ggml_tensor& activations = *product_.src[1];
        for (Index token = begin; token < end; ++token) {
            const Index first = token - (token % kBandTokens);
            results_[token] = row_of(product_, token);
            factors_[token] =
                Input::quantize(row_of(activations, token), activations.ne[0],
                                inputs_ + (first * blocks_) + (token - first), band_width(first));
        }
    }

    void run(Index panel_index, Index first_token) const {
        const Index width = band_width(first_token);
        const Index first_row = panel_index * kPanelRows;
        float* const* results = results_ + first_token;
        for (Index i = 0; i < width; ++i)
            __builtin_prefetch(results[i] + first_row + kPanelRows - 1, /*write=*/1);
        std::array<Sums, kBandTokens> sums;
        std::fill_n(sums.begin(), width, Sums{});
        const auto last_tile = static_cast<int>(((width - 1) % kTileTokens) + 1);
        with_constant<kTileTokens>(last_tile, [&](auto tokens) {
            accumulate<tokens>(panel(panel_index), blocks_, inputs_ + (first_token * blocks_), width,
                               sums.data());
        });

        const Index rows = product_.ne[0] - first_row;
        for (Index i = 0; i < width; ++i) {
            for (auto& sum : sums[i]) sum *= Isa::splat(factors_[first_token + i]);
            if (rows >= kPanelRows) {
                std::memcpy(results[i] + first_row, &sums[i], sizeof(Sums));
            } else {
                std::memcpy(results[i] + first_row, &sums[i], rows * sizeof(float));
            }
        }
    }

    template <int LastTile>
    REAME_KERNEL static void accumulate(const Packed* packed, Index blocks, const Input* inputs, Index width,
                                        Sums* sums) {
        const Index whole = width - LastTile;
        const auto step = divide_up<Index>(sizeof(Packed), Format::kPrefetches * ((whole / kTileTokens) + 1));
        typename Format::Unpacked block;
        for (const Packed* end = packed + blocks; packed != end; ++packed, inputs += width) {
            Prefetcher ahead{.next = reinterpret_cast<const std::byte*>(packed) + kPrefetchBytes,
                             .step = step};
            Format::unpack(*packed, block);
            for (Index token = 0; token < whole; token += kTileTokens) {
                Format::template multiply<kTileTokens>(block, inputs + token, sums + token, ahead);
            }
            Format::template multiply<LastTile>(block, inputs + whole, sums + whole, ahead);
        }
    }

    const ggml_tensor& product_;
    Index tokens_;
    Index panels_;
    Index blocks_;
    // These four lie in the work buffer that the threads share.
    WorkQueue::Share* shares_;
    float** results_;  ///< The row of the product that each token has.
    Input* inputs_;
    float* factors_;
};

template <typename Format>
constexpr Matmul kMatmul{.packed_size = Product<Format>::packed_size,
                         .pack = Product<Format>::pack,
                         .work_size = Product<Format>::work_size,
                         .multiply = Product<Format>::multiply};

}  // namespace

const Matmul* matmul_for(const ggml_tensor& weights) {
    if (weights.ne[2] != 1 || weights.ne[3] != 1) return nullptr;
    switch (weights.type) {
        case GGML_TYPE_Q8_0:
            return &kMatmul<Q8Format<Isa>>;
        case GGML_TYPE_Q4_K:
            return &kMatmul<Q4KFormat<Isa>>;
        case GGML_TYPE_Q6_K:
            return &kMatmul<Q6KFormat<Isa>>;
        default:
            return nullptr;
    }
}

}  // namespace reame::kernels

#endif
