#pragma once

#include <bit>

#include "kernels/activations.h"
#include "kernels/panel.h"

namespace reame::kernels {

/// The upper half of a float.
enum class Bf16 : std::uint16_t {};

/// F16, BF16, and the F32 of experts' routers. They have no blocks of their own, so any 32 columns make one.
template <typename V, typename Element>
struct FloatFormat {
    static constexpr int kColumns = FloatBlock::kColumns;
    using Source = std::array<Element, kColumns>;
    using Input = FloatBlock;
    static constexpr int kPrefetches = kColumns * sizeof(PerRow<Element>) / sizeof(PanelWords);

    using Packed = std::array<PerRow<Element>, kColumns>;
    using Unpacked = std::array<PanelFloats<V>, kColumns>;

    static void pack(const Source& source, int row, Packed& packed) {
        for (int column = 0; column < kColumns; ++column) packed[column][row] = source[column];
    }

    static void unpack(const Packed& packed, Unpacked& block) {
        for_tile<kColumns>(
            [&](int column, int vector) { block[column][vector] = floats_of(packed[column], vector); });
    }

    using InPlace = const Packed&;

    template <int Tokens>
    static void multiply(const auto& block, const Input* inputs, PanelFloats<V>* sums, auto& ahead) {
        // A sum for each block, so that a lone token's blocks need not wait for one another.
        std::array<PanelFloats<V>, Tokens> dots{};
#pragma GCC unroll 2
        for (std::size_t pair = 0; pair < kColumns / 2; ++pair) {
            ahead.template run<kPrefetches / (kColumns / 2)>();
            unroll<2>([&](int i) {
                for_tile<Tokens>([&](int token, int vector) {
                    const auto value = V::splat(inputs[token].values[(2 * pair) + i]);
                    dots[token][vector] =
                        V::fma(floats_of(block[(2 * pair) + i], vector), value, dots[token][vector]);
                });
            });
        }
        for_tile<Tokens>([&](int token, int vector) { sums[token][vector] += dots[token][vector]; });
    }

private:
    static V::Floats floats_of(const PanelFloats<V>& column, int vector) { return column[vector]; }
    static V::Floats floats_of(const PerRow<Element>& column, int vector) {
        if constexpr (std::is_same_v<Element, Bf16>) {
            const auto* shorts = reinterpret_cast<const std::uint16_t*>(rows_of(column, vector));
            return std::bit_cast<typename V::Floats>(V::high_shorts(shorts));
        } else {
            return load_rows<V>(column, vector);
        }
    }
};

}  // namespace reame::kernels
