#pragma once

#include "kernels/activations.h"
#include "kernels/byte_products.h"
#include "kernels/coded.h"
#include "kernels/grouped_codings.h"

namespace reame::kernels {

/// The formats of grouped_codings.h, in which each group of a block has a small signed scale of its own.
template <typename V, typename Coding>
struct GroupedFormat : Coded<Coding> {
    using Base = Coded<Coding>;
    using typename Base::Packed;
    static constexpr int kColumns = Base::kColumns, kStrips = Base::kStrips;
    static constexpr int kGroups = Coding::kGroups;
    static constexpr int kGroupWords = kColumns / 4 / kGroups;
    static constexpr int kStripGroups = kGroups / kStrips;
    static constexpr int kPrefetches = kStrips * (Base::kStripPrefetches + 1);
    using Input = GroupedBlock<V, kGroups, Coding::kBias>;
    // A short may wrap on the way, but it ends as half of the group's products.
    static_assert(V::kWidePartials || 2 * kGroupWords * Coding::kLargest * INT8_MAX <= INT16_MAX);

    struct Scales {
        std::array<PanelInts<V>, kGroups> groups;
        PanelFloats<V> scale;

        void unpack(const Coding::Scales& packed) {
            unroll<kPanelVectors>([&](int vector) {
                unroll<kGroups>([&](auto group) {
                    groups[group][vector] = V::factor_of(group_scale<V, group>(packed, vector));
                });
                scale[vector] = packed.scale(vector);
            });
        }
    };

    struct Unpacked {
        std::array<WideWords<V, Coding::Words::kWords>, kStrips> weights;
        Scales scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
        block.scales.unpack(packed.scales);
#pragma GCC unroll 1
        for (int strip = 0; strip < kStrips; ++strip) block.weights[strip].unpack(packed.weights[strip]);
    }

    using InPlace = WeightsInPlace<Packed, Scales>;

    template <int Tokens>
    static void multiply(const auto& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        std::array<PanelInts<V>, Tokens> dots{};
#pragma GCC unroll 1
        for (std::ptrdiff_t strip = 0; strip < kStrips; ++strip) {
            unroll<kStripGroups>([&](auto i) {
                const std::ptrdiff_t group = (strip * kStripGroups) + i;
                multiply_bytes<V, Tokens, i * kGroupWords, kGroupWords, kPrefetches / kGroups>(
                    block.weights[strip],
                    [&](int token) { return &inputs[token].values[strip * (kColumns / kStrips)]; }, ahead,
                    [&](int token, int /*vector*/) {
                        return Coding::kBias == 0 ? typename V::Ints{}
                                                  : V::splat_word(&inputs[token].offsets[group]);
                    },
                    [&](int token, int vector, V::Ints partial) {
                        dots[token][vector] =
                            V::add_scaled(dots[token][vector], partial, block.scales.groups[group][vector]);
                    });
            });
        }
        for_tile<Tokens>([&](int token, int vector) {
            const auto dot = V::to_floats(dots[token][vector]) * block.scales.scale[vector];
            sums[token][vector] = V::fma(dot, V::splat(inputs[token].scale), sums[token][vector]);
        });
    }
};

}  // namespace reame::kernels
