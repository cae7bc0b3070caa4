#pragma once

#include "kernels/activations.h"
#include "kernels/narrow_words.h"

namespace reame::kernels {

/// Q4_K and Q5_K: 8 groups of 32 values. A weight is scale * group scale * value - min scale * group min.
template <typename V, int Bits>
struct MinimumFormat {
    using Source = std::conditional_t<Bits == 4, block_q4_K, block_q5_K>;
    using Input = GroupedBlock<V>;
    static constexpr int kColumns = 256;
    static constexpr int kGroups = 8;
    static constexpr int kGroupWords = 8;
    /// How many words one partial sum takes. A short holds 16 products of 15 * 127, but only 8 of 31 * 127.
    static constexpr int kRunWords = V::kWidePartials || Bits == 4 ? kGroupWords : kGroupWords / 2;
    static constexpr int kPrefetches = (Bits + 1) * kGroups;

    struct Packed {
        /// The scales of groups 0 to 3 and 4 to 7, then their minima.
        SixBitWords<V> groups;
        PerRow<Half> scale;
        PerRow<Half> min_scale;
        std::array<NarrowWords<V, Bits>, kGroups> weights;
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
        for (int column = 0; column < kColumns; column += 4)
            packed.weights[column / 32].set(row, column % 32 / 4, values_at(source, column));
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
        for (std::size_t group = 0; group < kGroups; ++group)
            packed.weights[group].unpack(block.weights[group]);
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        std::array<PanelInts<V>, Tokens> dots{};
#pragma GCC unroll 1
        for (std::ptrdiff_t group = 0; group < kGroups; ++group) {
            ahead.template run<kPrefetches / kGroups>();
            unroll<kGroupWords / kRunWords>([&](auto run) {
                std::array<PanelInts<V>, Tokens> partials{};
                unroll<kRunWords>([&](auto i) {
                    const std::ptrdiff_t word = (run * kRunWords) + i;
                    add_products<V, V::dot_bytes>(partials, block.weights[group][word], [&](int token) {
                        return &inputs[token].values[(32 * group) + (4 * word)];
                    });
                });
                for_tile<Tokens>([&](auto token, auto vector) {
                    dots[token][vector] = V::add_scaled(dots[token][vector], partials[token][vector],
                                                        block.group_scales[group][vector]);
                });
            });
        }
        for_tile<Tokens>([&](auto token, auto vector) {
            typename V::Ints minima{};
            unroll<kGroups / 2>([&](auto i) {
                minima =
                    V::dot_shorts(minima, block.min_pairs[i][vector], V::operand(&inputs[token].sums[2 * i]));
            });
            const auto dot = V::fma(V::to_floats(minima), block.negated_min_scale[vector],
                                    V::to_floats(dots[token][vector]) * block.scale[vector]);
            sums[token][vector] = V::fma(dot, V::splat(inputs[token].scale), sums[token][vector]);
        });
    }

private:
    /// The values of four columns, a byte each.
    static std::uint32_t values_at(const Source& source, int column) {
        const int group = column / 32;
        std::uint32_t values =
            word_at(&source.qs[(group / 2 * 32) + (column % 32)]) >> (group % 2 * 4) & 0x0F0F0F0FU;
        if constexpr (Bits == 5) values |= (word_at(&source.qh[column % 32]) >> group & 0x01010101U) << 4;
        return values;
    }
};

}  // namespace reame::kernels
