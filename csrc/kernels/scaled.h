#pragma once

#include "kernels/activations.h"
#include "kernels/narrow_words.h"

// The formats in which a weight is its block's scale * (value - bias). A coding says how ggml lays one out:
// `values_at` gives the values of four columns, a byte each. Bits beyond `kBits` may be anything.

namespace reame::kernels {

struct Q4Coding {
    using Source = block_q4_0;
    static constexpr int kColumns = 32, kBits = 4, kBias = 8;

    static std::uint32_t values_at(const Source& source, int column) {
        return word_at(&source.qs[column % 16]) >> (column / 16 * 4);
    }
};

struct Q5Coding {
    using Source = block_q5_0;
    static constexpr int kColumns = 32, kBits = 5, kBias = 16;

    static std::uint32_t values_at(const Source& source, int column) {
        const std::uint32_t low = word_at(&source.qs[column % 16]) >> (column / 16 * 4);
        // The product spreads four bits over four bytes.
        const std::uint32_t high = (word_at(source.qh) >> column & 0xFU) * 0x00204081U;
        return (low & 0x0F0F0F0FU) | (high & 0x01010101U) << 4;
    }
};

/// Needs wide partial sums.
template <typename V>
struct Q8Coding {
    using Source = block_q8_0;
    static constexpr int kColumns = 32, kBits = 8, kBias = V::kSignedWeights ? 0 : 128;

    static std::uint32_t values_at(const Source& source, int column) {
        return word_at(&source.qs[column]) ^ (kBias * 0x01010101U);
    }
};

struct TernaryCoding {
    using Source = block_tq2_0;
    static constexpr int kColumns = 256, kBits = 2, kBias = 1;

    static std::uint32_t values_at(const Source& source, int column) {
        return word_at(&source.qs[(column / 128 * 32) + (column % 32)]) >> (column % 128 / 32 * 2);
    }
};

template <typename V, typename Coding>
struct ScaledFormat {
    using Source = Coding::Source;
    using Input = ByteBlock<V, Coding::kColumns, Coding::kBias>;
    using Words = NarrowWords<V, Coding::kBits>;
    static constexpr int kColumns = Coding::kColumns;
    static constexpr int kGroups = kColumns / 32;
    static constexpr int kPrefetches = (kGroups * Coding::kBits) + 1;
    // A short may wrap on the way, but it ends as half of the block's products.
    static_assert(V::kWidePartials || (kColumns / 2) * (1 << (Coding::kBits - 1)) * INT8_MAX <= INT16_MAX);

    struct Packed {
        std::array<Words, kGroups> weights;
        PerRow<Half> scale;
    };

    struct Unpacked {
        std::array<std::array<PanelInts<V>, Words::kWords>, kGroups> weights;
        PanelFloats<V> scale;
    };

    static void pack(const Source& source, int row, Packed& packed) {
        for (int column = 0; column < kColumns; column += 4)
            packed.weights[column / 32].set(row, column % 32 / 4, Coding::values_at(source, column));
        packed.scale[row] = source.d;
    }

    static Source source_of(const Packed& packed, int row)
        requires(Coding::kBits == 8)
    {
        Source source{.d = packed.scale[row], .qs = {}};
        for (std::size_t i = 0; i < Words::kWords; ++i)
            set_word(&source.qs[4 * i], packed.weights[0].words[i][row] ^ (Coding::kBias * 0x01010101U));
        return source;
    }

    static void unpack(const Packed& packed, Unpacked& block) {
        unroll<kGroups>([&](auto group) { packed.weights[group].unpack(block.weights[group]); });
        unroll<kPanelVectors>([&](auto vector) { block.scale[vector] = load_rows<V>(packed.scale, vector); });
    }

    template <int Tokens>
    static void multiply(const Unpacked& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        std::array<PanelInts<V>, Tokens> partials{};
        if constexpr (Coding::kBias != 0) {
            for_tile<Tokens>([&](auto token, auto vector) {
                partials[token][vector] = V::splat_word(&inputs[token].offset);
            });
        }
        ahead.template run<1>();
#pragma GCC unroll 1
        for (std::ptrdiff_t group = 0; group < kGroups; ++group) {
            unroll<Words::kWords>([&](auto word) {
                if constexpr (word < Coding::kBits) ahead.template run<1>();
                add_products<V, V::dot_bytes>(partials, block.weights[group][word], [&](int token) {
                    return &inputs[token].values[(32 * group) + (4 * word)];
                });
            });
        }
        for_tile<Tokens>([&](auto token, auto vector) {
            auto& sum = sums[token][vector];
            sum = V::fma(V::to_floats(V::words_of(partials[token][vector])),
                         block.scale[vector] * V::splat(inputs[token].scale), sum);
        });
    }
};

}  // namespace reame::kernels
