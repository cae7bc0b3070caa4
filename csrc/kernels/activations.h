#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/isa.h"

// The integer forms of a token's activations. `quantize` writes a token's blocks `stride` blocks apart,
// and returns the factor that its results still need.

namespace reame::kernels {

/// The step that maps the largest of `count` values to `limit`, and its inverse.
template <typename V>
struct Step {
    float size;
    V::Floats inverse;

    Step(const float* values, std::int64_t count, float limit) {
        typename V::Floats even{};
        typename V::Floats odd{};
        for (std::int64_t i = 0; i < count; i += 2 * V::kLanes) {
            even = V::max(even, V::abs(V::load(values + i)));
            odd = V::max(odd, V::abs(V::load(values + i + V::kLanes)));
        }
        const float largest = V::largest(V::max(even, odd));
        constexpr float kSmallest = 1e-30F;  // Below this the inverse could overflow.
        size = largest / limit;
        inverse = V::splat(largest > kSmallest ? limit / largest : 0.0F);
    }

    [[nodiscard]] V::Ints round(const float* values, std::ptrdiff_t vector) const {
        return V::round(V::load(values + (vector * V::kLanes)) * inverse);
    }
};

/// 16 bits, with one step for the whole token. For 8-bit weights, whose products with bytes overflow a
/// short, this takes no more instructions than bytes would, and loses less.
template <typename V>
struct ShortBlock {
    static constexpr int kColumns = 32;

    std::array<std::int16_t, kColumns> values;

    static float quantize(const float* row, std::int64_t columns, ShortBlock* block, std::int64_t stride) {
        const Step<V> step(row, columns, INT16_MAX);
        for (const float* end = row + columns; row != end; row += kColumns, block += stride) {
            for (int i = 0; i < kColumns; i += 2 * V::kLanes) {
                V::store_shorts(&block->values[i], step.round(row + i, 0), step.round(row + i, 1));
            }
        }
        return step.size;
    }
};

/// 8 bits, with a step for each block, as ggml has for the K-quants.
template <typename V>
struct ByteBlock {
    static constexpr int kColumns = 256;

    std::array<std::int8_t, kColumns> values;
    /// The sum of each 32 values, for formats that subtract a minimum from their weights.
    std::array<std::int16_t, kColumns / 32> sums;
    /// What `dot_bytes` starts each 16 values from, for weights that are stored 32 too high.
    std::array<std::uint32_t, kColumns / 16> offsets;
    float scale;

    static float quantize(const float* row, std::int64_t columns, ByteBlock* block, std::int64_t stride) {
        for (const float* end = row + columns; row != end; row += kColumns, block += stride) block->set(row);
        return 1.0F;
    }

private:
    void set(const float* row) {
        const Step<V> step(row, kColumns, INT8_MAX);
        scale = step.size;
        for (int i = 0; i < kColumns; i += 4 * V::kLanes) {
            V::store_bytes(&values[i], step.round(row + i, 0), step.round(row + i, 1), step.round(row + i, 2),
                           step.round(row + i, 3));
        }
        sums = {};
        for (std::size_t group = 0; group < offsets.size(); ++group) {
            const auto [low, high] = V::short_sums(&values[16 * group]);
            offsets[group] = V::partial_of(-32 * low, -32 * high);
            sums[group / 2] = static_cast<std::int16_t>(sums[group / 2] + low + high);
        }
    }
};

}  // namespace reame::kernels
