#pragma once

#include <ggml.h>

#include <algorithm>
#include <span>

#include "kernels/matmul.h"
#include "kernels/panel.h"

namespace reame::kernels {

/// The loops around a format's blocks.
template <typename Format>
class FormatKernels {
    using Packed = Format::Packed;
    using Input = Format::Input;
    using Sums = PanelFloats<Isa>;
    static_assert(sizeof(Packed) == kPanelRows * sizeof(typename Format::Source));

public:
    /// The rows that fill up a matrix's last panel keep the zeros of a new buffer.
    static void pack(ggml_tensor& weights, const void* source) {
        const Index blocks = weights.ne[0] / Format::kColumns;
        const auto* next = static_cast<const Format::Source*>(source);
        auto* matrix = static_cast<Packed*>(weights.data);
        for (Index expert = 0; expert < weights.ne[2];
             ++expert, matrix += panels_of(weights.ne[1]) * blocks) {
            for (Index row = 0; row < weights.ne[1]; ++row) {
                Packed* panel = matrix + (row / kPanelRows * blocks);
                for (Index i = 0; i < blocks; ++i)
                    Format::pack(*next++, static_cast<int>(row % kPanelRows), panel[i]);
            }
        }
    }

    static float quantize(const float* row, Index columns, std::byte* inputs, Index stride) {
        return Input::quantize(row, columns, reinterpret_cast<Input*>(inputs), stride);
    }

    static void multiply(const PanelWork& work, void* sums) {
        const Index width = std::ssize(work.offsets);
        if constexpr (Isa::kSlowStores) {
            if constexpr (sizeof(typename Format::Unpacked) > sizeof(Packed) * 5 / 4) {
                if (width > Index{2} * kTileTokens)
                    return multiply_in_runs</*Unpack=*/true>(work, static_cast<Sums*>(sums));
            }
            multiply_in_runs</*Unpack=*/false>(work, static_cast<Sums*>(sums));
        } else if (width >= kWideTokens) {
            multiply_wide(work, static_cast<Sums*>(sums));
        } else {
            with_constant<kTileTokens>(static_cast<int>(((width - 1) % kTileTokens) + 1), [&](auto last) {
                (width == last ? multiply_tile<last> : multiply_narrow<last>)(work, static_cast<Sums*>(sums));
            });
        }
    }

    static constexpr decltype(Matmul::read_row) row_reader() {
        if constexpr (requires(const Packed& packed) { Format::source_of(packed, 0); }) {
            return read_row;
        } else {
            return nullptr;
        }
    }

private:
    /// From here on, a band leaves memory time to spare, and a few tokens that fill up a tile cost little.
    static constexpr Index kWideTokens = 24;

    static std::span<const Packed> blocks_of(const PanelWork& work) {
        return {reinterpret_cast<const Packed*>(work.weights), static_cast<std::size_t>(work.blocks)};
    }

    /// Counted from the next block, which is needed whole as soon as this one is done.
    static const std::byte* beyond(const Packed& packed) {
        return reinterpret_cast<const std::byte*>(&packed + 1) + kPrefetchBytes;
    }

    static void prefetch_result(const PanelWork& work, Index token) {
        for (Index row = kPanelRows - 1; row >= 0; row -= Index{kCacheLine / sizeof(float)}) {
            prefetch_far(work.results + work.offsets[token] + row);
            if (work.residuals != nullptr) prefetch_far(work.residuals + work.offsets[token] + row);
        }
    }

    /// A lone tile uses each word once, and would gain nothing from storing it unpacked.
    template <int Tokens>
    REAME_KERNEL static void multiply_tile(const PanelWork& work, Sums* sums) {
        constexpr auto kStep = divide_up<Index>(sizeof(Packed), Format::kPrefetches * Prefetcher::kLines);
        for (Index token = 0; token < Tokens; ++token) prefetch_result(work, token);
        std::fill_n(sums, Tokens, Sums{});
        const auto* inputs = reinterpret_cast<const Input*>(work.inputs);
        for (const Packed& packed : blocks_of(work)) {
            Prefetcher ahead{.next = beyond(packed), .step = kStep};
            const typename Format::InPlace block(packed);
            Format::template multiply<Tokens>(block, inputs, sums, ahead);
            inputs += Tokens;
        }
    }

    /// Bound by memory, so the format fetches weights between its multiplications.
    template <int LastTile>
    REAME_KERNEL static void multiply_narrow(const PanelWork& work, Sums* sums) {
        const Index width = std::ssize(work.offsets);
        for (Index token = 0; token < width; ++token) prefetch_result(work, token);
        std::fill_n(sums, width, Sums{});
        const Index whole = width - LastTile;
        const auto step = divide_up<Index>(
            sizeof(Packed), Format::kPrefetches * Prefetcher::kLines * ((whole / kTileTokens) + 1));
        const auto* inputs = reinterpret_cast<const Input*>(work.inputs);
        typename Format::Unpacked block;
        for (const Packed& packed : blocks_of(work)) {
            Prefetcher ahead{.next = beyond(packed), .step = step};
            Format::unpack(packed, block);
            for (Index token = 0; token < whole; token += kTileTokens) {
                Format::template multiply<kTileTokens>(block, inputs + token, sums + token, ahead);
            }
            Format::template multiply<LastTile>(block, inputs + whole, sums + whole, ahead);
            inputs += width;
        }
    }

    /// Bound by instructions, so weights are fetched with as few as will do.
    REAME_KERNEL static void multiply_wide(const PanelWork& work, Sums* sums) {
        constexpr int kLines = divide_up<int>(sizeof(Packed), kCacheLine * kWideTokens / kTileTokens);
        const Index width = std::ssize(work.offsets);
        const auto tiles = divide_up<Index>(width, kTileTokens);
        std::fill_n(sums, tiles * kTileTokens, Sums{});
        const auto step = divide_up<Index>(sizeof(Packed), tiles);
        const Index results_for_block = divide_up(width, work.blocks);
        const auto* inputs = reinterpret_cast<const Input*>(work.inputs);
        Index results = 0;
        typename Format::Unpacked block;
        for (const Packed& packed : blocks_of(work)) {
            for (const Index end = std::min(width, results + results_for_block); results < end; ++results)
                prefetch_result(work, results);
            const std::byte* next = beyond(packed);
            Format::unpack(packed, block);
            for (Index token = 0; token < width; token += kTileTokens, next += step) {
                unroll<kLines>([&](auto line) { prefetch(next + (line * kCacheLine)); });
                NoPrefetcher idle;
                Format::template multiply<kTileTokens>(block, inputs + token, sums + token, idle);
            }
            inputs += width;
        }
    }

    static constexpr Index run_blocks() {
        if constexpr (requires { Format::kRunBlocks; }) return Format::kRunBlocks;
        return 1;
    }

    /// Where stores are slow, a tile's sums stay in registers for a run of blocks, and weights are unpacked
    /// into memory only if many tiles will use them.
    template <bool Unpack>
    REAME_KERNEL static void multiply_in_runs(const PanelWork& work, Sums* sums) {
        const Index width = std::ssize(work.offsets);
        for (Index token = 0; token < width; ++token) prefetch_result(work, token);
        std::fill_n(sums, width, Sums{});
        const auto step = divide_up<Index>(
            sizeof(Packed), Format::kPrefetches * Prefetcher::kLines * divide_up(width, kTileTokens));
        std::array<typename Format::Unpacked, Unpack ? run_blocks() : 0> unpacked;
        for (Index first = 0; first < work.blocks; first += run_blocks()) {
            const auto run = blocks_of(work).subspan(first, std::min(run_blocks(), work.blocks - first));
            const auto* inputs = reinterpret_cast<const Input*>(work.inputs) + (first * width);
            Prefetcher ahead{.next = beyond(run.back()), .step = step};
            if constexpr (Unpack) {
                for (std::size_t i = 0; i < run.size(); ++i) Format::unpack(run[i], unpacked[i]);
            }
            const auto add_block = [&](auto tokens, Index i, Index token, Sums* to) {
                if constexpr (Unpack) {
                    Format::template multiply<tokens>(unpacked[i], inputs + (i * width) + token, to, ahead);
                } else {
                    const typename Format::InPlace block(run[i]);
                    Format::template multiply<tokens>(block, inputs + (i * width) + token, to, ahead);
                }
            };
            for (Index token = 0; token < width; token += kTileTokens) {
                with_constant<kTileTokens>(
                    static_cast<int>(std::min<Index>(width - token, kTileTokens)), [&](auto tokens) {
                        if constexpr (run_blocks() == 1) {
                            add_block(tokens, 0, token, sums + token);
                        } else {
                            std::array<Sums, tokens> held;
                            for_tile<tokens>(
                                [&](int i, int vector) { held[i][vector] = sums[token + i][vector]; });
                            for (Index i = 0; i < std::ssize(run); ++i)
                                add_block(tokens, i, token, held.data());
                            for_tile<tokens>(
                                [&](int i, int vector) { sums[token + i][vector] = held[i][vector]; });
                        }
                    });
            }
        }
    }

    static void read_row(const ggml_tensor& weights, Index row, float* floats) {
        const Index blocks = weights.ne[0] / Format::kColumns;
        const Packed* panel = static_cast<const Packed*>(weights.data) + (row / kPanelRows * blocks);
        for (const Packed& packed : std::span(panel, blocks)) {
            const typename Format::Source source =
                Format::source_of(packed, static_cast<int>(row % kPanelRows));
            ggml_get_type_traits(weights.type)->to_float(&source, floats, Format::kColumns);
            floats += Format::kColumns;
        }
    }
};

template <typename Format>
constexpr Matmul kMatmul{.block_columns = Format::kColumns,
                         .packed_bytes = sizeof(typename Format::Packed),
                         .input_bytes = sizeof(typename Format::Input),
                         .pack = FormatKernels<Format>::pack,
                         .quantize = FormatKernels<Format>::quantize,
                         .multiply = FormatKernels<Format>::multiply,
                         .read_row = FormatKernels<Format>::row_reader()};

}  // namespace reame::kernels
