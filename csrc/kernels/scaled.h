#pragma once

#include "kernels/activations.h"
#include "kernels/byte_products.h"
#include "kernels/coded.h"

namespace reame::kernels {

/// The formats of codings.h, in which all the values of a block have one scale.
template <typename V, typename Coding>
struct ScaledFormat : Coded<Coding> {
    using Base = Coded<Coding>;
    using typename Base::Packed;
    static constexpr int kColumns = Base::kColumns, kStrips = Base::kStrips;
    using Input = ByteBlock<V, kColumns, Coding::kBias>;
    static constexpr int kPrefetches = (kStrips * Base::kStripPrefetches) + 1;
    static constexpr bool kHasMinima = requires(Coding::Scales scales) { scales.minimum(0); };
    // A short may wrap on the way, but it ends as half of the block's products.
    static_assert(V::kWidePartials || (kColumns / 2) * Coding::kLargest * INT8_MAX <= INT16_MAX);

    /// How many blocks may be multiplied in a run, with the sums in registers.
    static constexpr int kRunBlocks = 256 / kColumns;

    struct Scales {
        PanelFloats<V> scales;
        std::array<typename V::Floats, kHasMinima ? kPanelVectors : 0> minima;

        void unpack(const Coding::Scales& packed) {
            unroll<kPanelVectors>([&](int vector) {
                scales[vector] = packed.scale(vector);
                if constexpr (kHasMinima) minima[vector] = packed.minimum(vector);
            });
        }
        [[nodiscard]] V::Floats scale(int vector) const { return scales[vector]; }
        [[nodiscard]] V::Floats minimum(int vector) const { return minima[vector]; }
    };

    struct Unpacked {
        std::array<WideWords<V, 8>, kStrips> weights;
        Scales scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
        unroll<kStrips>([&](int strip) { block.weights[strip].unpack(packed.weights[strip]); });
        block.scales.unpack(packed.scales);
    }

    using InPlace = const Packed&;

    template <int Tokens>
    static void multiply(const auto& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        const auto start = [&](int token, int /*vector*/) { return inputs[token].offset.partial(); };
        const auto add = [&](int token, int vector, V::Ints partial) {
            const auto scale = block.scales.scale(vector);
            auto& sum = sums[token][vector];
            sum = V::fma(Offset<V>::floats_of(partial), V::times(scale, &inputs[token].scale), sum);
            if constexpr (kHasMinima) {
                // The offset is the values' sum times -bias, and it is due a weight at the bias, over -bias.
                const auto middle =
                    V::fma(block.scales.minimum(vector), V::splat(-1.0F / Coding::kBias), -scale);
                sum = V::fma(V::times(Offset<V>::floats_of(start(token, vector)), &inputs[token].scale),
                             middle, sum);
            }
        };
        const auto run = [&](std::ptrdiff_t strip, const auto& from, const auto& use) {
            multiply_bytes<V, Tokens, 0, 8, Base::kStripPrefetches>(
                block.weights[strip], [&](int token) { return &inputs[token].values[32 * strip]; }, ahead,
                from, use);
        };
        ahead.template run<1>();
        if constexpr (kStrips == 1) {
            run(0, start, add);
        } else {
            std::array<PanelInts<V>, Tokens> partials;
            const auto kept = [&](int token, int vector) { return partials[token][vector]; };
            const auto keep = [&](int token, int vector, V::Ints partial) {
                partials[token][vector] = partial;
            };
            for_tile<Tokens>([&](int token, int vector) { keep(token, vector, start(token, vector)); });
#pragma GCC unroll 1
            for (std::ptrdiff_t strip = 0; strip < kStrips; ++strip) run(strip, kept, keep);
            for_tile<Tokens>([&](int token, int vector) { add(token, vector, kept(token, vector)); });
        }
    }
};

}  // namespace reame::kernels
