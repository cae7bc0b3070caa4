#pragma once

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

    struct Unpacked {
        std::array<std::array<PanelInts<V>, kPairs>, kStrips> weights;
        std::array<PanelFloats<V>, kStrips> scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
#pragma GCC unroll 1
        for (int strip = 0; strip < kStrips; ++strip) {
            for_words<kPairs / 2>([&](auto i, int vector) {
                const auto bytes = packed.weights[strip].template get<i>(vector);
                block.weights[strip][2 * i][vector] = V::low_bytes(bytes);
                block.weights[strip][(2 * i) + 1][vector] = V::high_bytes(bytes);
            });
        }
        for_words<kStrips>([&](auto strip, int vector) {
            // NOLINTNEXTLINE(misc-const-correctness): it changes where there are several strips.
            auto scale = packed.scales.scale(vector);
            if constexpr (kStrips > 1) {  // Each is a group, and `words_of` adds its two shorts.
                scale *= V::splat(0.5F);
                scale *= V::to_floats(V::words_of(group_scale<V, strip>(packed.scales, vector)));
            }
            block.scales[strip][vector] = scale;
        });
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
#pragma GCC unroll 1
        for (std::ptrdiff_t strip = 0; strip < kStrips; ++strip) {
            std::array<PanelInts<V>, Tokens> dots{};
            unroll<kPairs>([&](int pair) {
                if (pair <= Base::kStripPrefetches) ahead.template run<1>();
                add_products<V, V::dot_shorts>(dots, block.weights[strip][pair], [&](int token) {
                    return &inputs[token].values[2 * ((strip * kPairs) + pair)];
                });
            });
            for_tile<Tokens>([&](int token, int vector) {
                auto& sum = sums[token][vector];
                sum = V::fma(V::to_floats(dots[token][vector]), block.scales[strip][vector], sum);
            });
        }
    }
};

}  // namespace reame::kernels
