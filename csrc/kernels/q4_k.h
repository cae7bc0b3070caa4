#pragma once

#include "kernels/activations.h"
#include "kernels/panel.h"

namespace reame::kernels {

/// Q4_K: 8 groups of 32 nibbles. A weight is scale * group scale * nibble - min scale * group min.
template <typename V>
struct Q4KFormat {
    using Source = block_q4_K;
    using Input = ByteBlock<V>;
    static constexpr int kColumns = 256;
    static constexpr int kGroups = 8;
    static constexpr int kGroupWords = 8;
    static constexpr int kPrefetches = 5 * kGroups;

    struct Packed {
        /// The scales of groups 0 to 3 and 4 to 7, then their minima.
        SixBitWords<V> groups;
        PerRow<Half> scale;
        PerRow<Half> min_scale;
        /// An even group in the low nibbles, and the next in the high.
        std::array<std::array<PanelWords, kGroupWords>, kGroups / 2> weights;
    };

    struct Unpacked {
        std::array<std::array<PanelInts<V>, kGroupWords>, kGroups> weights;
        std::array<PanelInts<V>, kGroups> group_scales;
        std::array<PanelInts<V>, kGroups / 2> min_pairs;
        PanelFloats<V> scale;
        PanelFloats<V> negated_min_scale;
    };

    static void pack(const Source& source, int row, Packed& packed) {
        const std::uint32_t scales = word_at(&source.scales[0]);
        const std::uint32_t minima = word_at(&source.scales[4]);
        const std::uint32_t rest = word_at(&source.scales[8]);
        packed.groups.set(row,
                          {scales & 0x3F3F3F3FU, (rest & 0x0F0F0F0FU) | (scales >> 2 & 0x30303030U),
                           minima & 0x3F3F3F3FU, (rest >> 4 & 0x0F0F0F0FU) | (minima >> 2 & 0x30303030U)});
        const std::uint32_t halves = word_at(&source);
        packed.scale[row] = static_cast<Half>(halves);
        packed.min_scale[row] = static_cast<Half>(halves >> 16);
        for (std::size_t i = 0; i < kColumns / 8; ++i) {
            packed.weights[i / kGroupWords][i % kGroupWords][row] = word_at(&source.qs[4 * i]);
        }
    }

    static void unpack(const Packed& packed, Unpacked& block) {
        unroll<kPanelVectors>([&](auto vector) {
            const auto groups = packed.groups.get(vector);
            unroll<kGroups>([&](auto i) {
                block.group_scales[i][vector] = V::factor_of(V::pick_bytes(groups[i / 4], i % 4, i % 4));
            });
            unroll<kGroups / 2>([&](auto i) {
                block.min_pairs[i][vector] = V::pick_bytes(groups[2 + (i / 2)], i % 2 * 2, (i % 2 * 2) + 1);
            });
            block.scale[vector] = load_rows<V>(packed.scale, vector);
            block.negated_min_scale[vector] = -load_rows<V>(packed.min_scale, vector);
        });
        for (std::size_t pair = 0; pair < kGroups / 2; ++pair) {
            for_tile<kGroupWords>([&](auto word, auto vector) {
                const auto bytes = load_rows<V>(packed.weights[pair][word], vector);
                block.weights[2 * pair][word][vector] = bytes & V::splat_byte(0x0F);
                block.weights[(2 * pair) + 1][word][vector] = V::shift_right(bytes, 4) & V::splat_byte(0x0F);
            });
        }
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums,
                         Prefetcher& ahead) {
        std::array<PanelInts<V>, Tokens> dots{};
#pragma GCC unroll 1
        for (std::ptrdiff_t group = 0; group < kGroups; ++group) {
            ahead.run<kPrefetches / kGroups>();
            // A short takes 16 products of at most 15 * 127, which it can hold.
            std::array<PanelInts<V>, Tokens> partials{};
            unroll<kGroupWords>([&](auto word) {
                add_products<V, V::dot_bytes>(partials, block.weights[group][word], [&](int token) {
                    return &inputs[token].values[(32 * group) + (4 * word)];
                });
            });
            for_tile<Tokens>([&](auto token, auto vector) {
                dots[token][vector] = V::add_scaled(dots[token][vector], partials[token][vector],
                                                    block.group_scales[group][vector]);
            });
        }
        for_tile<Tokens>([&](auto token, auto vector) {
            typename V::Ints minima{};
            unroll<kGroups / 2>([&](auto i) {
                minima = V::dot_shorts(minima, block.min_pairs[i][vector],
                                       V::splat_word(&inputs[token].sums[2 * i]));
            });
            const auto dot = V::fma(V::to_floats(minima), block.negated_min_scale[vector],
                                    V::to_floats(dots[token][vector]) * block.scale[vector]);
            sums[token][vector] = V::fma(dot, V::splat(inputs[token].scale), sums[token][vector]);
        });
    }
};

}  // namespace reame::kernels
