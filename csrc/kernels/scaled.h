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

    struct Scales {
        PanelFloats<V> scale;
        /// With minima: what a weight is at the bias, over -bias. An input's offset is its sum times -bias.
        std::array<typename V::Floats, kHasMinima ? kPanelVectors : 0> middle;

        void unpack(const Coding::Scales& packed) {
            unroll<kPanelVectors>([&](int vector) {
                scale[vector] = packed.scale(vector);
                if constexpr (kHasMinima)
                    middle[vector] =
                        V::fma(packed.minimum(vector), V::splat(-1.0F / Coding::kBias), -scale[vector]);
            });
        }
    };

    struct Unpacked {
        std::array<WideWords<V, 8>, kStrips> weights;
        Scales scales;
    };

    static void unpack(const Packed& packed, Unpacked& block) {
        unroll<kStrips>([&](int strip) { block.weights[strip].unpack(packed.weights[strip]); });
        block.scales.unpack(packed.scales);
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        const auto start = [&](int token, int /*vector*/) {
            return Coding::kBias == 0 ? typename V::Ints{} : V::splat_word(&inputs[token].offset);
        };
        const auto add = [&](int token, int vector, V::Ints partial) {
            const auto step = V::splat(inputs[token].scale);
            auto sum = V::fma(V::to_floats(V::words_of(partial)), block.scales.scale[vector] * step,
                              sums[token][vector]);
            if constexpr (kHasMinima)
                sum = V::fma(V::to_floats(V::words_of(start(token, 0))) * step, block.scales.middle[vector],
                             sum);
            sums[token][vector] = sum;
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
