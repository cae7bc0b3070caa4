#pragma once

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <numbers>

#include "kernels/attention_plan.h"
#include "kernels/isa.h"
#include "kernels/memory.h"
#include "kernels/unroll.h"

// The arithmetic of attention, for one query and head against one tile. A tile's keys or values come
// from either of two sources, which give the same floats: `at(cell, vector)`.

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

/// e to the power of x, for x up to 88, to about 7 digits. Zero below about -87.7.
template <typename V>
V::Floats exponential(typename V::Floats x) {
    x = V::max(V::splat(-88.0F), x);
    const auto twos = V::round(x * V::splat(std::numbers::log2e_v<float>));
    // ln 2 in two parts, of which the first multiplies exactly.
    auto rest = V::fma(V::to_floats(twos), V::splat(-355.0F / 512), x);
    rest = V::fma(V::to_floats(twos), V::splat(2.12194440e-4F), rest);
    auto series = V::splat(1.0F / 720);
    for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F, 1.0F}) {
        series = V::fma(series, rest, V::splat(term));
    }
    return series * V::power_of_two(twos);
}

template <typename V>
V::Floats hyperbolic_tangent(typename V::Floats x) {
    const auto one = V::splat(1.0F);
    const auto capped = -V::max(V::splat(-20.0F), -x);  // Long since one, and far from overflow.
    const auto power = exponential<V>(capped + capped);
    return (power - one) / (power + one);
}

/// The dot products of a query with every key of a tile.
template <typename V, typename Keys>
TileFloats<V> dot_keys(const Keys& keys, const typename V::Floats* query, int vectors) {
    TileFloats<V> dots;
    unroll<kTileCells / V::kLanes>([&](auto part) {
        std::array<typename V::Floats, V::kLanes> sums{};
        for (int vector = 0; vector < vectors; ++vector) {
            unroll<V::kLanes>([&](auto i) {
                sums[i] = V::fma(query[vector], keys.at((part * V::kLanes) + i, vector), sums[i]);
            });
        }
        dots[part] = V::totals(sums);
    });
    return dots;
}

/// Adds the `visible` cells, one after another, to `output` and their weights to `total`. The other
/// cells are not touched, so they leave no trace even if they hold an infinity.
template <typename V, typename Values>
void add_values(const Values& values, const TileFloats<V>& weights, unsigned visible, int vectors,
                typename V::Floats* output, typename V::Floats& total) {
    constexpr int kSlab = 8;  // As many sums as hide the latency of two multipliers.
    constexpr int kUsualHead = 64;
    const auto before = total;
    for (int first = 0; first < vectors; first += kSlab) {
        with_constant<kSlab>(std::min(kSlab, vectors - first), [&](auto count) {
            std::array<typename V::Floats, count> sums;
            unroll<count>([&](auto i) { sums[i] = output[first + i]; });
            const Values slab = values.from(first);
            auto sum_of_weights = before;
            const auto add = [&](int cell) {
                const auto weight = V::splat(reinterpret_cast<const float*>(weights.data())[cell]);
                unroll<count>([&](auto i) { sums[i] = V::fma(weight, slab.at(cell, i), sums[i]); });
                sum_of_weights += weight;
            };
            if (count * V::kLanes >= kUsualHead && visible == kWholeTile) {
#pragma GCC unroll 4
                for (int cell = 0; cell < kTileCells; ++cell) add(cell);
            } else {
                for (unsigned left = visible; left != 0; left &= left - 1) add(std::countr_zero(left));
            }
            unroll<count>([&](auto i) { output[first + i] = sums[i]; });
            total = sum_of_weights;
        });
    }
}

}  // namespace reame::kernels
