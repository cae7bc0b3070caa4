#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/unroll.h"

// The two products of attention are made of words of 32 bits. Where shorts multiply twice as fast as floats,
// a word is two shorts. A key or a value is then stretched until its largest element has 14 bits. A query, or
// the weights of a tile, are stretched as far as no short and no sum of products can overflow, in a head of
// up to 6,000. That loses about as much as the cache's half precision does. Elsewhere a word is one float.

namespace reame::kernels {

template <typename V>
struct Words {
    using Floats = V::Floats;
    using Ints = V::Ints;

    static constexpr bool kRounded = V::kQuickShorts;
    using Sum = std::conditional_t<kRounded, Ints, Floats>;
    static constexpr int kValues = kRounded ? 2 : 1;

    /// What some numbers are multiplied by, and what takes that back.
    struct Scale {
        Floats stretch;
        Floats step;
    };

    /// For a key or a value, from its `peaks_of`. A power of two keeps the largest F16 numbers exact.
    static Scale cell_scale(Floats peak) { return scale_of(peak, 0x1p13F); }
    /// For a tile's weights, from their sum.
    static Scale weights_scale(Floats sum) { return scale_of(sum, 32000); }
    /// From the largest of its magnitudes, which must fit a short, and their sum, which may be four times
    /// that: a key leaves 17 of a score's 31 bits.
    static Scale query_scale(float largest, float sum) {
        return scale_of(V::max(V::splat(largest), V::splat(sum / 4)), 32000);
    }

    /// One of the values of a word.
    static Ints stretched(Floats values, Floats stretch) {
        if constexpr (kRounded) {
            constexpr float kRounder = 0x1.8p23F;  // A sum with it has the nearest integer in its low bits.
            return std::bit_cast<Ints>(V::fma(values, stretch, V::splat(kRounder)));
        } else {
            return std::bit_cast<Ints>(values);
        }
    }

    /// Joins `value(0)`, and `value(1)` if a word has two.
    template <typename Value>
    static Ints of(const Value& value) {
        if constexpr (kRounded) {
            return V::join_shorts(value(0), value(1));
        } else {
            return value(0);
        }
    }

    /// Words that a weight of zero hides, whatever their cell held.
    static Ints finite(Ints words) {
        if constexpr (kRounded) {
            return words;
        } else {
            return std::bit_cast<Ints>(V::finite(std::bit_cast<Floats>(words)));
        }
    }

    /// A tile of sums: half of the registers, and at least as many as keep the multipliers busy.
    static constexpr int kTileRows = 4;
    static constexpr int kTileVectors = V::kRegisters / 2 / kTileRows;

    /// For each row and vector, the sum over [begin, end) of rows[row][i] * matrix[i * stride + vector].
    template <int Rows, int Vectors>
    static std::array<std::array<Floats, Vectors>, Rows> multiply(const std::array<const Ints*, Rows>& rows,
                                                                  const Ints* matrix, std::ptrdiff_t stride,
                                                                  std::ptrdiff_t begin, std::ptrdiff_t end) {
        std::array<std::array<Sum, Vectors>, Rows> sums{};
        matrix += begin * stride;
#pragma GCC unroll 8
        for (std::ptrdiff_t i = begin; i < end; ++i, matrix += stride) {
            std::array<Ints, Vectors> held;
            unroll<Vectors>([&](auto vector) { held[vector] = V::in_register(matrix[vector]); });
            unroll<Rows>([&](auto row) {
                const auto word = V::operand(reinterpret_cast<const std::uint32_t*>(rows[row]) + i);
                unroll<Vectors>(
                    [&](auto vector) { sums[row][vector] = dot(sums[row][vector], held[vector], word); });
            });
        }
        std::array<std::array<Floats, Vectors>, Rows> floats;
        unroll<Rows>([&](auto row) {
            unroll<Vectors>([&](auto vector) {
                if constexpr (kRounded) {
                    floats[row][vector] = V::to_floats(sums[row][vector]);
                } else {
                    floats[row][vector] = sums[row][vector];
                }
            });
        });
        return floats;
    }

private:
    static Scale scale_of(Floats extent, float limit) {
        return {.stretch = V::splat(limit) / V::max(V::splat(1e-30F), extent),
                .step = kRounded ? extent * V::splat(1 / limit) : V::splat(1)};
    }

    template <typename Operand>
    static Sum dot(Sum sum, Ints words, Operand word) {
        if constexpr (kRounded) {
            return V::dot_shorts(sum, words, word);
        } else {
            return V::fma(std::bit_cast<Floats>(words), word, sum);
        }
    }
};

}  // namespace reame::kernels
