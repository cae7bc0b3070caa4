#pragma once

#include "kernels/activations.h"
#include "kernels/panel.h"

namespace reame::kernels {

/// Q8_0, which is 32 signed bytes and their scale, for an instruction set without wide partial sums.
template <typename V>
struct Q8ByShortsFormat {
    using Source = block_q8_0;
    using Input = ShortBlock<V>;
    static constexpr int kColumns = 32;
    static constexpr int kPrefetches = 9;

    struct Packed {
        /// Columns 0, 2, 1, 3 of each four, so that the shorts' low bytes are a pair, as are the high.
        std::array<PanelWords, kColumns / 4> weights;
        PerRow<Half> scale;
    };

    struct Unpacked {
        std::array<PanelInts<V>, kColumns / 2> weights;
        PanelFloats<V> scale;
    };

    static void pack(const Source& source, int row, Packed& packed) {
        for (std::size_t i = 0; i < packed.weights.size(); ++i)
            packed.weights[i][row] = middle_swapped(word_at(&source.qs[4 * i]));
        packed.scale[row] = source.d;
    }

    static Source source_of(const Packed& packed, int row) {
        Source source{.d = packed.scale[row], .qs = {}};
        for (std::size_t i = 0; i < packed.weights.size(); ++i)
            set_word(&source.qs[4 * i], middle_swapped(packed.weights[i][row]));
        return source;
    }

    static void unpack(const Packed& packed, Unpacked& block) {
        unroll<kColumns / 4>([&](auto i) {
            unroll<kPanelVectors>([&](auto vector) {
                const auto bytes = load_rows<V>(packed.weights[i], vector);
                block.weights[2 * i][vector] = V::low_bytes(bytes);
                block.weights[(2 * i) + 1][vector] = V::high_bytes(bytes);
            });
        });
        unroll<kPanelVectors>([&](auto vector) { block.scale[vector] = load_rows<V>(packed.scale, vector); });
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        std::array<PanelInts<V>, Tokens> dots{};
        unroll<kColumns / 2>([&](auto pair) {
            if constexpr (pair < kPrefetches) ahead.template run<1>();
            add_products<V, V::dot_shorts>(dots, block.weights[pair],
                                           [&](int token) { return &inputs[token].values[2 * pair]; });
        });
        for_tile<Tokens>([&](auto token, auto vector) {
            auto& sum = sums[token][vector];
            sum = V::fma(V::to_floats(dots[token][vector]), block.scale[vector], sum);
        });
    }

private:
    static std::uint32_t middle_swapped(std::uint32_t word) {
        return (word & 0xFF0000FFU) | (word >> 8 & 0xFF00U) | (word << 8 & 0xFF0000U);
    }
};

}  // namespace reame::kernels
