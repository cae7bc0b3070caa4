#pragma once

#include <type_traits>

#include "kernels/activations.h"
#include "kernels/coded.h"
#include "kernels/grouped_codings.h"

namespace reame::kernels {

/// A coding with columns 0, 2, 1, 3 of each four, so that the low bytes of a word's shorts are a pair, as
/// are the high.
template <typename Coding>
struct InPairs : Coding {
    static std::uint32_t values_at(const Coding::Source& source, int column) {
        return middle_swapped(Coding::values_at(source, column));
    }

    static Coding::Source source_of(const Coding::Scales& scales, int row, const auto& values_at) {
        return Coding::source_of(scales, row, [&](int column) { return middle_swapped(values_at(column)); });
    }

private:
    static std::uint32_t middle_swapped(std::uint32_t word) {
        return (word & 0xFF0000FFU) | (word >> 8 & 0xFF00U) | (word << 8 & 0xFF0000U);
    }
};

/// The codings whose values fill a signed byte, for an instruction set without wide partial sums.
template <typename V, typename Coding>
struct ByShortsFormat : Coded<InPairs<Coding>> {
    using Base = Coded<InPairs<Coding>>;
    using typename Base::Packed;
    static constexpr int kColumns = Base::kColumns, kStrips = Base::kStrips;
    using Input = ShortBlock<V, kColumns>;
    static constexpr int kPairs = 16;  ///< Of columns, in a strip.
    static constexpr int kPrefetches = kStrips * (Base::kStripPrefetches + 1);

    struct Scales {
        std::array<PanelFloats<V>, kStrips> strips;

        void unpack(const Coding::Scales& packed) {
            for_words<kStrips>([&](auto strip, int vector) {
                // NOLINTNEXTLINE(misc-const-correctness): it changes where there are several strips.
                auto scale = packed.scale(vector);
                if constexpr (kStrips > 1) {  // Each is a group, and `words_of` adds its two shorts.
                    scale *= V::splat(0.5F);
                    scale *= V::to_floats(V::words_of(group_scale<V, strip>(packed, vector)));
                }
                strips[strip][vector] = scale;
            });
        }
    };

    struct Unpacked {
        std::array<std::array<PanelInts<V>, kPairs>, kStrips> weights;
        Scales scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
#pragma GCC unroll 1
        for (int strip = 0; strip < kStrips; ++strip) {
            unroll<kPairs>([&](auto i) { block.weights[strip][i] = pair_of<i>(packed.weights[strip]); });
        }
        block.scales.unpack(packed.scales);
    }

    using InPlace = WeightsInPlace<Packed, Scales>;

    template <int Tokens, typename Block>
    static void multiply(const Block& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        // Or the compiler would load the block once for all tiles, find no registers for it, and store a
        // copy.
        if constexpr (std::is_same_v<Block, Unpacked>) asm volatile("" : : "r"(&block) : "memory");
#pragma GCC unroll 1
        for (std::ptrdiff_t strip = 0; strip < kStrips; ++strip) {
            std::array<PanelInts<V>, Tokens> dots{};
            unroll<kPairs>([&](auto pair) {
                if constexpr (pair <= Base::kStripPrefetches) ahead.template run<1>();
                add_products<V, V::dot_shorts>(dots, pair_of<pair>(block.weights[strip]), [&](int token) {
                    return &inputs[token].values[2 * ((strip * kPairs) + pair)];
                });
            });
            for_tile<Tokens>([&](int token, int vector) {
                auto& sum = sums[token][vector];
                sum = V::fma(V::to_floats(dots[token][vector]), block.scales.strips[strip][vector], sum);
            });
        }
    }

private:
    template <int Pair>
    static PanelInts<V> pair_of(const std::array<PanelInts<V>, kPairs>& unpacked) {
        return unpacked[Pair];
    }

    template <int Pair>
    static PanelInts<V> pair_of(const Base::Words& packed) {
        PanelInts<V> shorts;
        unroll<kPanelVectors>([&](int vector) {
            const auto bytes = packed.template get<Pair / 2>(vector);
            shorts[vector] = Pair % 2 == 0 ? V::low_bytes(bytes) : V::high_bytes(bytes);
        });
        return shorts;
    }
};

}  // namespace reame::kernels
