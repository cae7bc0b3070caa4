#pragma once

#include "kernels/activations.h"
#include "kernels/byte_products.h"
#include "kernels/coded.h"

namespace reame::kernels {

/// Q4_K and Q5_K: 8 groups of 32 values. A weight is scale * group scale * value - min scale * group min.
template <typename V, int Bits>
struct MinimumCoding {
    static constexpr int kColumns = 256;
    using Source = std::conditional_t<Bits == 4, block_q4_K, block_q5_K>;
    using Words = NarrowWords<V, Bits>;

    struct Scales {
        /// The scales of groups 0 to 3 and 4 to 7, then their minima.
        SixBitWords<V> groups;
        PerRow<Half> scales;
        PerRow<Half> min_scales;

        void set(const Source& source, int row) {
            const std::uint32_t rest = word_at(&source.scales[8]);
            for (int half = 0; half < 2; ++half) {
                const std::uint32_t first = word_at(&source.scales[half == 0 ? 0 : 4]);
                groups.set(row, 2 * half, first);
                groups.set(row, (2 * half) + 1,
                           (rest >> (4 * half) & every_byte(0x0F)) | (first >> 2 & every_byte(0x30)));
            }
            const std::uint32_t halves = word_at(&source);
            scales[row] = static_cast<Half>(halves);
            min_scales[row] = static_cast<Half>(halves >> 16);
        }

        /// As `add_scaled` takes it.
        [[nodiscard]] V::Ints group(int index, int vector) const {
            constexpr std::uint32_t kSixBits = V::kWidePartials ? 0x3F : 0x3F003F;
            const auto word = load_rows<V>(groups.words[index / 4], vector);
            const int byte = index % 4;
            return (V::kWidePartials ? V::shift_right(word, 8 * byte) : V::pick_bytes(word, byte, byte)) &
                   V::splat_word(&kSixBits);
        }
        /// The minima of two groups, as shorts.
        [[nodiscard]] V::Ints min_pair(int index, int vector) const {
            const auto word = index < 2 ? groups.template get<2>(vector) : groups.template get<3>(vector);
            return V::pick_bytes(word, index % 2 * 2, (index % 2 * 2) + 1);
        }
        [[nodiscard]] V::Floats scale(int vector) const { return load_rows<V>(scales, vector); }
        /// Negated.
        [[nodiscard]] V::Floats min_scale(int vector) const { return -load_rows<V>(min_scales, vector); }
    };

    static std::uint32_t values_at(const Source& source, int column) {
        const int group = column / 32;
        std::uint32_t values =
            word_at(&source.qs[(group / 2 * 32) + (column % 32)]) >> (group % 2 * 4) & every_byte(0x0F);
        if constexpr (Bits == 5) values |= (word_at(&source.qh[column % 32]) >> group & every_byte(1)) << 4;
        return values;
    }
};

template <typename V, int Bits>
struct MinimumFormat : Coded<MinimumCoding<V, Bits>> {
    using Coding = MinimumCoding<V, Bits>;
    using typename Coded<Coding>::Packed;
    using Input = GroupedBlock<V, 16, 32>;  // That of Q6_K, with which these formats are mixed.
    static constexpr int kGroups = 8;
    static constexpr int kGroupWords = 8;
    /// How many partial sums a group needs. A short holds 16 products of 15 * 127, but only 8 of 31 * 127.
    static constexpr int kRuns = V::kWidePartials || Bits == 4 ? 1 : 2;
    static constexpr int kPrefetches = (Bits + 1) * kGroups;

    struct Scales {
        std::array<PanelInts<V>, kGroups> groups;
        std::array<PanelInts<V>, kGroups / 2> min_pairs;
        PanelFloats<V> scales;
        PanelFloats<V> min_scales;

        void unpack(const Coding::Scales& packed) {
            unroll<kPanelVectors>([&](int vector) {
                unroll<kGroups>([&](int i) { groups[i][vector] = packed.group(i, vector); });
                unroll<kGroups / 2>([&](int i) { min_pairs[i][vector] = packed.min_pair(i, vector); });
                scales[vector] = packed.scale(vector);
                min_scales[vector] = packed.min_scale(vector);
            });
        }
        [[nodiscard]] V::Ints group(int index, int vector) const { return groups[index][vector]; }
        [[nodiscard]] V::Ints min_pair(int index, int vector) const { return min_pairs[index][vector]; }
        [[nodiscard]] V::Floats scale(int vector) const { return scales[vector]; }
        [[nodiscard]] V::Floats min_scale(int vector) const { return min_scales[vector]; }
    };

    struct Unpacked {
        std::array<WideWords<V, kGroupWords>, kGroups> weights;
        Scales scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
        block.scales.unpack(packed.scales);
#pragma GCC unroll 1
        for (int group = 0; group < kGroups; ++group) block.weights[group].unpack(packed.weights[group]);
    }

    using InPlace = const Packed&;

    template <int Tokens>
    static void multiply(const auto& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        const auto& scales = block.scales;
        std::array<PanelInts<V>, Tokens> dots{};
#pragma GCC unroll 1
        for (std::ptrdiff_t group = 0; group < kGroups; ++group) {
            unroll<kRuns>([&](auto run) {
                constexpr int kWords = kGroupWords / kRuns;
                multiply_bytes<V, Tokens, run * kWords, kWords, (Bits + 1) / kRuns>(
                    block.weights[group], [&](int token) { return &inputs[token].values[32 * group]; }, ahead,
                    [](int /*token*/, int /*vector*/) { return typename V::Ints{}; },
                    [&](int token, int vector, V::Ints partial) {
                        dots[token][vector] = V::add_scaled(dots[token][vector], partial,
                                                            scales.group(static_cast<int>(group), vector));
                    });
            });
        }
        for_tile<Tokens>([&](int token, int vector) {
            typename V::Ints minima{};
            unroll<kGroups / 2>([&](int i) {
                minima =
                    V::dot_shorts(minima, scales.min_pair(i, vector), V::operand(&inputs[token].sums[2 * i]));
            });
            const auto dot = V::fma(V::to_floats(minima), scales.min_scale(vector),
                                    V::to_floats(dots[token][vector]) * scales.scale(vector));
            sums[token][vector] = V::fma(dot, V::splat(inputs[token].scale), sums[token][vector]);
        });
    }
};

}  // namespace reame::kernels
