#include "kernels/product.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml-cpu-impl.h>

#include <algorithm>

#include "kernels/exponential.h"
#include "kernels/matmul.h"
#include "kernels/panel.h"
#include "kernels/routing.h"
#include "kernels/work_queue.h"

namespace reame::kernels {
namespace {

using Floats = Isa::Floats;
using Sums = PanelFloats<Isa>;
using BandSums = std::array<Sums, divide_up<Index>(kBandTokens, kTileTokens) * kTileTokens>;

Floats silu(Floats x) {
    const Floats decay = exponential<Isa>(-Isa::max(Isa::splat(-80.0F), x));
    return x / (Isa::splat(1) + decay);
}

/// Narrower bands, when there would be too few chunks to keep every thread busy to the end.
Index band_tokens_for(const ggml_tensor& node, int threads) {
    constexpr Index kChunksForThread = 4;
    Index tokens = kBandTokens;
    const auto chunks = [&] { return panels_of(node.ne[0]) * divide_up(ggml_nrows(&node), tokens); };
    while (tokens > kFewestBandTokens && chunks() < kChunksForThread * threads) tokens /= 2;
    return tokens;
}

/// A product, as one thread sees it. A chunk is a panel of rows by a band of tokens.
class ProductRun {
public:
    ProductRun(const ggml_compute_params& params, const Product& product)
        : product_(product),
          node_(*product.node),
          format_(*matmul_for(*node_.src[0])),
          tokens_(ggml_nrows(&node_)),
          panels_(panels_of(node_.ne[0])),
          blocks_(node_.src[0]->ne[0] / format_.block_columns),
          shares_(reinterpret_cast<WorkQueue::Share*>(align_up(params.wdata, kCacheLine))),
          routing_(node_, band_tokens_for(node_, params.nth),
                   reinterpret_cast<std::byte*>(shares_ + params.nth), params.ith),
          offsets_(reinterpret_cast<Index*>(reinterpret_cast<std::byte*>(shares_ + params.nth) +
                                            (params.nth * Routing::scratch_size(node_)))),
          factors_(reinterpret_cast<float*>(offsets_ + tokens_)),
          inputs_(align_up(factors_ + tokens_, kCacheLine)) {}

    void run(const ggml_compute_params& params) {
        const std::span<const Band> bands = routing_.bands();
        const WorkQueue queue(shares_, params.nth, std::ssize(bands) * panels_);
        queue.open(params.ith);
        const Index first = queue.first_of(params.ith);
        if (const Band& band = bands[first / panels_]; band.expert != Band::kNoExpert) {
            const std::byte* weights = panel(node_, band, first % panels_);
            for (std::size_t i = 0; i < format_.packed_bytes + kPrefetchBytes; i += kCacheLine)
                prefetch(weights + i);
        }
        quantize(tokens_ * params.ith / params.nth, tokens_ * (params.ith + 1) / params.nth);
        ggml_barrier(params.threadpool);
        queue.drain(params.ith, [&](Index chunk) { run_chunk(bands[chunk / panels_], chunk % panels_); });
    }

private:
    [[nodiscard]] const std::byte* panel(const ggml_tensor& node, const Band& band, Index index) const {
        return static_cast<const std::byte*>(node.src[0]->data) +
               (((band.expert * panels_) + index) * blocks_ * format_.packed_bytes);
    }

    [[nodiscard]] std::byte* inputs_of(const Band& band) const {
        return inputs_ + (band.first * blocks_ * format_.input_bytes);
    }

    /// A band's activations are laid out in the order of their use: by block, then by token.
    void quantize(Index begin, Index end) {
        const std::size_t bytes = format_.input_bytes;
        struct {
            const float* row = nullptr;
            const std::byte* inputs = nullptr;
            Index stride = 0;
            float factor = 0;
        } last;
        routing_.deal(begin, end, [&](Index token, const float* row, const Band& band, Index place) {
            std::byte* inputs = inputs_of(band) + (place * bytes);
            if (row == last.row) {  // The same token, for another of its experts.
                for (Index i = 0; i < blocks_; ++i)
                    std::memcpy(inputs + (i * band.width * bytes), last.inputs + (i * last.stride * bytes),
                                bytes);
            } else {
                last = {row, inputs, band.width,
                        format_.quantize(row, node_.src[1]->ne[0], inputs, band.width)};
            }
            offsets_[band.first + place] = row_of(node_, token) - static_cast<const float*>(node_.data);
            factors_[band.first + place] = last.factor;
        });
    }

    REAME_KERNEL void run_chunk(const Band& band, Index index) const {
        const Index first_row = index * kPanelRows;
        float* results = static_cast<float*>(product_.result->data) + first_row;
        const float* residuals = product_.residual != nullptr
                                     ? static_cast<const float*>(product_.residual->data) + first_row
                                     : nullptr;
        const std::span<const Index> offsets(offsets_ + band.first, band.width);
        const auto multiply_panel = [&](const ggml_tensor& node, BandSums& sums) {
            if (band.expert == Band::kNoExpert) {
                sums.fill({});
                return;
            }
            format_.multiply({.weights = panel(node, band, index),
                              .inputs = inputs_of(band),
                              .blocks = blocks_,
                              .offsets = offsets,
                              .results = results,
                              .residuals = residuals},
                             sums.data());
        };
        BandSums sums;
        BandSums gates;
        multiply_panel(node_, sums);
        if (product_.gate != nullptr) multiply_panel(*product_.gate, gates);

        const auto finish = [&](auto bytes) {
            for (Index token = 0; token < band.width; ++token) {
                const Floats factor = Isa::splat(factors_[band.first + token]);
                Sums values;
                unroll<kPanelVectors>([&](auto i) { values[i] = sums[token][i] * factor; });
                if (product_.gate != nullptr)
                    unroll<kPanelVectors>([&](auto i) { values[i] *= silu(gates[token][i] * factor); });
                if (residuals != nullptr) {
                    Sums added{};
                    std::memcpy(&added, residuals + offsets[token], bytes);
                    unroll<kPanelVectors>([&](auto i) { values[i] += added[i]; });
                }
                std::memcpy(results + offsets[token], &values, bytes);
            }
        };
        if (const Index rows = node_.ne[0] - first_row; rows >= kPanelRows) {
            finish(std::integral_constant<std::size_t, sizeof(Sums)>{});
        } else {
            finish(rows * sizeof(float));
        }
    }

    Product product_;
    const ggml_tensor& node_;
    const Matmul& format_;
    Index tokens_;
    Index panels_;
    Index blocks_;
    // The rest lies in the work buffer that the threads share, in this order.
    WorkQueue::Share* shares_;
    Routing routing_;
    Index* offsets_;  ///< Of each token's row of the result. These three go band by band.
    float* factors_;
    std::byte* inputs_;
};

}  // namespace

std::size_t work_size(const ggml_tensor& node, int threads) {
    const Matmul& format = *matmul_for(*node.src[0]);
    const Index tokens = ggml_nrows(&node);
    const Index inputs = (tokens * (node.src[0]->ne[0] / format.block_columns)) + kTileTokens;
    return (threads * (sizeof(WorkQueue::Share) + Routing::scratch_size(node))) +
           (tokens * (sizeof(Index) + sizeof(float))) + (inputs * format.input_bytes) +
           (std::size_t{2} * kCacheLine);
}

void multiply(const ggml_compute_params& params, const Product& product) {
    ProductRun(params, product).run(params);
}

}  // namespace reame::kernels

#endif
