#pragma once

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "kernels/attention_plan.h"
#include "kernels/exponential.h"
#include "kernels/isa.h"
#include "kernels/memory.h"
#include "kernels/unroll.h"

// The arithmetic of attention, for a few rows against one tile. Each key or value is loaded once for all of
// them, and each row's sums are those that it would have alone. A tile comes from either of two sources,
// which give the same floats: `at(cell, vector)`.

namespace reame::kernels {

/// A float for each cell of a tile.
template <typename V>
using TileFloats = std::array<typename V::Floats, kTileCells / V::kLanes>;

/// One head of a tile, where it lies in the cache. Only half precision can be read in place.
template <typename V>
struct StoredTile {
    const std::byte* head;
    const std::size_t* offsets;  ///< Of each cell, in bytes.

    template <typename T = Half>
    [[nodiscard]] const T* row(int cell) const {
        return reinterpret_cast<const T*>(head + offsets[cell]);
    }
    void prefetch(int cell, std::size_t bytes) const {
        for (std::size_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(row<std::byte>(cell) + i);
    }
    /// The same without the first vectors of each cell.
    [[nodiscard]] StoredTile from(std::ptrdiff_t vector) const {
        return {head + (vector * V::kLanes * sizeof(Half)), offsets};
    }
    [[nodiscard]] V::Floats at(int cell, std::ptrdiff_t vector) const {
        return V::load(row(cell) + (vector * V::kLanes));
    }
};

/// The same, converted once for several queries or heads, and padded with zeros to whole vectors.
template <typename V>
struct ConvertedTile {
    V::Floats* floats;

    [[nodiscard]] V::Floats& at(int cell, std::ptrdiff_t vector) const {
        return (floats + cell)[vector * kTileCells];
    }

    [[nodiscard]] ConvertedTile from(std::ptrdiff_t vector) const { return {&at(0, vector)}; }

    void convert(const StoredTile<V>& stored, ggml_type type, int size) const {
        switch (type) {
            case GGML_TYPE_Q8_0:
                return convert_blocks<block_q8_0>(stored, size);
            case GGML_TYPE_Q4_0:
                return convert_blocks<block_q4_0>(stored, size);
            default:
                return convert_halves(stored, size);
        }
    }

private:
    static constexpr int kBlockVectors = 32 / V::kLanes;

    static V::Floats values_of(const block_q8_0& block, int vector) {
        return V::to_floats(V::widen(&block.qs[vector * V::kLanes]));
    }
    static V::Floats values_of(const block_q4_0& block, int vector) {
        constexpr std::int32_t kNibble = 0xF;
        const int first = vector * V::kLanes;
        const auto bytes = V::widen(&block.qs[first % 16]);
        const auto nibbles = (first < 16 ? bytes : V::shift_right(bytes, 4)) & V::splat_word(&kNibble);
        return V::to_floats(nibbles) - V::splat(8);
    }

    template <typename Block>
    void convert_blocks(const StoredTile<V>& stored, int size) const {
        for (int cell = 0; cell < kTileCells; ++cell) {
            const auto* block = stored.template row<Block>(cell);
            for (int first = 0; first < size / V::kLanes; first += kBlockVectors, ++block) {
                const auto scale = V::splat(V::to_float(block->d));
                unroll<kBlockVectors>([&](auto i) { at(cell, first + i) = values_of(*block, i) * scale; });
            }
        }
    }

    void convert_halves(const StoredTile<V>& stored, int size) const {
        const int whole = size / V::kLanes;
        for (int first = 0; first < kTileCells; first += V::kLanes) {
            for (int vector = 0; vector < whole; ++vector) {
                unroll<V::kLanes>([&](auto i) { at(first + i, vector) = stored.at(first + i, vector); });
            }
        }
        if (size % V::kLanes == 0) return;
        for (int cell = 0; cell < kTileCells; ++cell) {
            std::array<Half, V::kLanes> rest{};
            std::copy(stored.row(cell) + (std::ptrdiff_t{whole} * V::kLanes), stored.row(cell) + size,
                      rest.begin());
            at(cell, whole) = V::load(rest.data());
        }
    }
};

template <typename V>
V::Floats hyperbolic_tangent(typename V::Floats x) {
    const auto one = V::splat(1.0F);
    const auto capped = -V::max(V::splat(-20.0F), -x);  // Long since one, and far from overflow.
    const auto power = exponential<V>(capped + capped);
    return (power - one) / (power + one);
}

/// Half of the registers hold sums, four for each row, and the rest their operands.
template <typename V>
constexpr int kMostRows = V::kRegisters / 8;

/// The dot products of each query with every key of a tile.
template <typename V, int Rows, typename Keys>
std::array<TileFloats<V>, Rows> dot_keys(const Keys& keys, const typename V::Floats* queries, int vectors) {
    using Floats = V::Floats;
    // In fours. A lone row takes more at a time, or it would wait for its own sums.
    constexpr int kFours = Rows == 1 ? V::kLanes / 4 : 1;
    std::array<TileFloats<V>, Rows> dots;
    for (int part = 0; part < kTileCells / V::kLanes; ++part) {
        std::array<std::array<Floats, V::kLanes / 4>, Rows> folded;
        unroll<V::kLanes / 4 / kFours>([&](auto turn) {
            std::array<std::array<std::array<Floats, 4>, kFours>, Rows> sums{};
            const int first = (part * V::kLanes) + (turn * kFours * 4);
            for (int vector = 0; vector < vectors; ++vector) {
                std::array<Floats, Rows> query;
                unroll<Rows>(
                    [&](auto row) { query[row] = V::in_register(queries[(row * vectors) + vector]); });
                unroll<4 * kFours>([&](auto cell) {
                    const Floats key = V::in_register(keys.at(first + cell, vector));
                    unroll<Rows>([&](auto row) {
                        Floats& sum = sums[row][cell / 4][cell % 4];
                        sum = V::fma(query[row], key, sum);
                    });
                });
            }
            unroll<Rows>([&](auto row) {
                unroll<kFours>([&](auto i) { folded[row][(turn * kFours) + i] = V::fold(sums[row][i]); });
            });
        });
        unroll<Rows>([&](auto row) { dots[row][part] = V::totals(folded[row]); });
    }
    return dots;
}

/// Adds the `visible` cells, one after another, to each row's output, and their weights to its total. The
/// other cells are not touched, so they leave no trace even if they hold an infinity. Only a lone row may see
/// less than the whole tile. Inlined, it would lose registers to its caller's constants.
template <typename V, int Rows, typename Values>
[[gnu::noinline]] REAME_KERNEL void add_values(const Values& values, const TileFloats<V>* weights,
                                               unsigned visible, int vectors, typename V::Floats* outputs,
                                               typename V::Floats* totals) {
    using Floats = V::Floats;
    constexpr int kSlab = Rows == 1 ? 8 : 4;  // Eight sums hide the latency of two multipliers.
    for (int first = 0; first < vectors; first += kSlab) {
        with_constant<kSlab>(std::min(kSlab, vectors - first), [&](auto count) {
            const auto output = [&](std::ptrdiff_t row) { return outputs + (row * vectors) + first; };
            std::array<std::array<Floats, count>, Rows> sums;
            std::array<Floats, Rows> sums_of_weights;
            unroll<Rows>([&](auto row) {
                unroll<count>([&](auto i) { sums[row][i] = output(row)[i]; });
                sums_of_weights[row] = totals[row];
            });
            const Values slab = values.from(first);
            const auto add = [&](int cell) {
                std::array<Floats, count> value;
                unroll<count>([&](auto i) { value[i] = slab.at(cell, i); });
                unroll<Rows>([&](auto row) {
                    const Floats weight = V::splat(reinterpret_cast<const float*>(&weights[row])[cell]);
                    unroll<count>([&](auto i) { sums[row][i] = V::fma(weight, value[i], sums[row][i]); });
                    sums_of_weights[row] += weight;
                });
            };
            if (Rows > 1 || visible == kWholeTile) {
#pragma GCC unroll 1
                for (int cell = 0; cell < kTileCells; ++cell) add(cell);
            } else {
                for (unsigned left = visible; left != 0; left &= left - 1) add(std::countr_zero(left));
            }
            unroll<Rows>([&](auto row) {
                unroll<count>([&](auto i) { output(row)[i] = sums[row][i]; });
                if (first + count == vectors) totals[row] = sums_of_weights[row];
            });
        });
    }
}

}  // namespace reame::kernels
