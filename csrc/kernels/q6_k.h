#pragma once

#include "kernels/activations.h"
#include "kernels/narrow_words.h"

namespace reame::kernels {

/// Q6_K: 16 groups of 16 six-bit values. A weight is scale * signed group scale * (value - 32).
template <typename V>
struct Q6KFormat {
    using Source = block_q6_K;
    using Input = GroupedBlock<V>;
    static constexpr int kColumns = 256;
    static constexpr int kGroups = 16;
    static constexpr int kGroupWords = 4;
    static constexpr int kPrefetches = 4 * kGroups;

    struct Packed {
        std::array<PanelWords, kGroups / 4> group_scales;
        PerRow<Half> scale;
        std::array<SixBitWords<V>, kGroups> weights;
    };

    struct Unpacked {
        std::array<std::array<PanelInts<V>, kGroupWords>, kGroups> weights;
        std::array<PanelInts<V>, kGroups> group_scales;
        PanelFloats<V> scale;
    };

    static void pack(const Source& source, int row, Packed& packed) {
        for (std::size_t i = 0; i < kGroups / 4; ++i)
            packed.group_scales[i][row] = word_at(&source.scales[4 * i]);
        packed.scale[row] = source.d;
        for (int group = 0; group < kGroups; ++group) {
            const int column = 16 * group;
            packed.weights[group].set(row, {values_at(source, column), values_at(source, column + 4),
                                            values_at(source, column + 8), values_at(source, column + 12)});
        }
    }

    static Source source_of(const Packed& packed, int row) {
        Source source{};
        for (std::size_t i = 0; i < kGroups / 4; ++i)
            set_word(&source.scales[4 * i], packed.group_scales[i][row]);
        source.d = packed.scale[row];
        for (int column = 0; column < kColumns; column += 4) {
            const std::uint32_t values = packed.weights[column / 16].values_of(row)[column % 16 / 4];
            const auto [low, low_shift, high, high_shift] = place_of(column);
            set_word(&source.ql[low], word_at(&source.ql[low]) | (values & 0x0F0F0F0FU) << low_shift);
            set_word(&source.qh[high], word_at(&source.qh[high]) | (values >> 4 & 0x03030303U) << high_shift);
        }
        return source;
    }

    static void unpack(const Packed& packed, Unpacked& block) {
        for_tile<kGroups>([&](auto i, auto vector) {
            const auto scales = load_rows<V>(packed.group_scales[i / 4], vector);
            block.group_scales[i][vector] = V::factor_of(V::low_bytes(V::pick_bytes(scales, i % 4, i % 4)));
        });
        unroll<kPanelVectors>([&](auto vector) { block.scale[vector] = load_rows<V>(packed.scale, vector); });
        for (int group = 0; group < kGroups; ++group) {
            unroll<kPanelVectors>([&](auto vector) {
                const auto values = packed.weights[group].get(vector);
                unroll<kGroupWords>([&](auto word) { block.weights[group][word][vector] = values[word]; });
            });
        }
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        std::array<PanelInts<V>, Tokens> dots{};
#pragma GCC unroll 1
        for (std::ptrdiff_t group = 0; group < kGroups; ++group) {
            ahead.template run<kPrefetches / kGroups>();
            // A short may wrap on the way, but it ends as 8 products of at most 32 * 127, which it can hold.
            std::array<PanelInts<V>, Tokens> partials{};
            for_tile<Tokens>([&](auto token, auto vector) {
                partials[token][vector] = V::splat_word(&inputs[token].offsets[group]);
            });
            unroll<kGroupWords>([&](auto word) {
                add_products<V, V::dot_bytes>(partials, block.weights[group][word], [&](int token) {
                    return &inputs[token].values[(16 * group) + (4 * word)];
                });
            });
            for_tile<Tokens>([&](auto token, auto vector) {
                dots[token][vector] = V::add_scaled(dots[token][vector], partials[token][vector],
                                                    block.group_scales[group][vector]);
            });
        }
        for_tile<Tokens>([&](auto token, auto vector) {
            const auto dot = V::to_floats(dots[token][vector]) * block.scale[vector];
            sums[token][vector] = V::fma(dot, V::splat(inputs[token].scale), sums[token][vector]);
        });
    }

private:
    /// Where ggml keeps a column's four low bits, and its two high bits.
    struct Place {
        int low, low_shift, high, high_shift;
    };

    static Place place_of(int column) {
        const int half = column / 128;
        const int quarter = column % 128 / 32;
        return {.low = (64 * half) + (column % 64),
                .low_shift = quarter / 2 * 4,
                .high = (32 * half) + (column % 32),
                .high_shift = 2 * quarter};
    }

    /// The values of four columns, a byte each.
    static std::uint32_t values_at(const Source& source, int column) {
        const auto [low, low_shift, high, high_shift] = place_of(column);
        return (word_at(&source.ql[low]) >> low_shift & 0x0F0F0F0FU) |
               (word_at(&source.qh[high]) >> high_shift & 0x03030303U) << 4;
    }
};

}  // namespace reame::kernels
