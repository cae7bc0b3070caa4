#pragma once

#include <ggml-cpu-impl.h>

#include <algorithm>

#include "kernels/panel.h"
#include "kernels/routing.h"
#include "kernels/work_queue.h"

namespace reame::kernels {

// A little more than memory delivers to one core within its latency. Cores with taller panels draw more.
constexpr std::ptrdiff_t kPrefetchBytes = std::ptrdiff_t{3072} * Prefetcher::kLines;

inline Index panels_of(const ggml_tensor& weights) { return divide_up(weights.ne[1], kPanelRows); }

/// One product, as one thread sees it. A chunk is a panel of rows by a band of tokens.
template <typename Format>
class Product {
    using Packed = Format::Packed;
    using Input = Format::Input;
    using Sums = PanelFloats<Isa>;
    static_assert(sizeof(Packed) == kPanelRows * sizeof(typename Format::Source));

public:
    static std::size_t packed_size(const ggml_tensor& weights) {
        return weights.ne[2] * panels_of(weights) * blocks_of(weights) * sizeof(Packed);
    }

    /// The rows that fill up a matrix's last panel keep the zeros of a new buffer.
    static void pack(ggml_tensor& weights, const void* source) {
        const Index blocks = blocks_of(weights);
        const auto* next = static_cast<const Format::Source*>(source);
        auto* matrix = static_cast<Packed*>(weights.data);
        for (Index expert = 0; expert < weights.ne[2]; ++expert, matrix += panels_of(weights) * blocks) {
            for (Index row = 0; row < weights.ne[1]; ++row) {
                Packed* panel = matrix + (row / kPanelRows * blocks);
                for (Index i = 0; i < blocks; ++i)
                    Format::pack(*next++, static_cast<int>(row % kPanelRows), panel[i]);
            }
        }
    }

    static void read_row(const ggml_tensor& weights, Index row, float* floats) {
        const Index blocks = blocks_of(weights);
        const Packed* panel = static_cast<const Packed*>(weights.data) + (row / kPanelRows * blocks);
        for (const Packed& packed : std::span(panel, blocks)) {
            const typename Format::Source source =
                Format::source_of(packed, static_cast<int>(row % kPanelRows));
            ggml_get_type_traits(weights.type)->to_float(&source, floats, Format::kColumns);
            floats += Format::kColumns;
        }
    }

    static std::size_t work_size(const ggml_tensor& product, int threads) {
        return kCacheLine + (threads * (sizeof(WorkQueue::Share) + Routing::scratch_size(product))) +
               (ggml_nrows(&product) *
                ((blocks_of(*product.src[0]) * sizeof(Input)) + sizeof(float*) + sizeof(float)));
    }

    static void multiply(const ggml_compute_params& params, ggml_tensor& product) {
        Product self(params, product);
        const std::span<const Band> bands = self.routing_.bands();
        const WorkQueue queue(self.shares_, params.nth, std::ssize(bands) * self.panels_);
        queue.open(params.ith);
        if (!bands.empty()) {
            const Index chunk = queue.first_of(params.ith);
            const auto* first = reinterpret_cast<const std::byte*>(
                self.panel(bands[chunk / self.panels_], chunk % self.panels_));
            for (std::size_t i = 0; i < sizeof(Packed) + kPrefetchBytes; i += kCacheLine)
                __builtin_prefetch(first + i);
        }
        self.quantize(self.tokens_ * params.ith / params.nth, self.tokens_ * (params.ith + 1) / params.nth);
        ggml_barrier(params.threadpool);
        queue.drain(params.ith,
                    [&](Index chunk) { self.run(bands[chunk / self.panels_], chunk % self.panels_); });
    }

private:
    static Index blocks_of(const ggml_tensor& weights) { return weights.ne[0] / Format::kColumns; }

    Product(const ggml_compute_params& params, const ggml_tensor& product)
        : product_(product),
          tokens_(ggml_nrows(&product)),
          panels_(panels_of(*product.src[0])),
          blocks_(blocks_of(*product.src[0])),
          shares_(reinterpret_cast<WorkQueue::Share*>(align_up(params.wdata, kCacheLine))),
          routing_(product, reinterpret_cast<std::byte*>(shares_ + params.nth), params.ith),
          results_(reinterpret_cast<float**>(reinterpret_cast<std::byte*>(shares_ + params.nth) +
                                             (params.nth * Routing::scratch_size(product)))),
          inputs_(reinterpret_cast<Input*>(results_ + tokens_)),
          factors_(reinterpret_cast<float*>(inputs_ + (tokens_ * blocks_))) {}

    [[nodiscard]] const Packed* panel(const Band& band, Index index) const {
        return static_cast<const Packed*>(product_.src[0]->data) +
               (((band.expert * panels_) + index) * blocks_);
    }

    /// A band's activations are laid out in the order of their use: by block, then by token.
    void quantize(Index begin, Index end) {
        struct {
            const float* row = nullptr;
            const Input* inputs = nullptr;
            Index stride = 0;
            float factor = 0;
        } last;
        routing_.deal(begin, end, [&](const float* row, float* result, const Band& band, Index place) {
            Input* inputs = inputs_ + (band.first * blocks_) + place;
            if (row == last.row) {  // The same token, for another of its experts.
                for (Index i = 0; i < blocks_; ++i) inputs[i * band.width] = last.inputs[i * last.stride];
            } else {
                last = {row, inputs, band.width,
                        Input::quantize(row, product_.src[1]->ne[0], inputs, band.width)};
            }
            results_[band.first + place] = result;
            factors_[band.first + place] = last.factor;
        });
    }

    void run(const Band& band, Index panel_index) const {
        const Index first_row = panel_index * kPanelRows;
        float* const* results = results_ + band.first;
        for (Index i = 0; i < band.width; ++i) {
            for (Index row = kPanelRows - 1; row >= 0; row -= Index{kCacheLine / sizeof(float)})
                __builtin_prefetch(results[i] + first_row + row, /*write=*/1);
        }
        std::array<Sums, kBandTokens> sums;
        std::fill_n(sums.begin(), band.width, Sums{});
        const auto last_tile = static_cast<int>(((band.width - 1) % kTileTokens) + 1);
        with_constant<kTileTokens>(last_tile, [&](auto tokens) {
            accumulate<tokens>(panel(band, panel_index), blocks_, inputs_ + (band.first * blocks_),
                               band.width, sums.data());
        });

        const Index rows = product_.ne[0] - first_row;
        for (Index i = 0; i < band.width; ++i) {
            for (auto& sum : sums[i]) sum *= Isa::splat(factors_[band.first + i]);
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
        const auto step = divide_up<Index>(
            sizeof(Packed), Format::kPrefetches * Prefetcher::kLines * ((whole / kTileTokens) + 1));
        typename Format::Unpacked block;
        for (const Packed* end = packed + blocks; packed != end; ++packed, inputs += width) {
            // Counted from the next block, which is needed whole as soon as this one is done.
            Prefetcher ahead{.next = reinterpret_cast<const std::byte*>(packed + 1) + kPrefetchBytes,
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
    // The rest lies in the work buffer that the threads share, in this order.
    WorkQueue::Share* shares_;
    Routing routing_;
    float** results_;  ///< The row of the product that each token has. These three go band by band.
    Input* inputs_;
    float* factors_;
};

}  // namespace reame::kernels
