#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#include "kernels/isa.h"
#include "kernels/offset.h"
#include "kernels/unroll.h"

// The forms of a token's activations that the formats multiply. `quantize` writes a token's blocks `stride`
// blocks apart, and returns the factor that its results still need.

namespace reame::kernels {

constexpr float kSmallestStep = 1e-30F;  // Below this an inverse could overflow.

/// Activations are rounded in the order in which they lie, and by then the weights have pushed them out of
/// L2.
template <int Count>
void prefetch_beyond(const float* values) {
    constexpr int kAhead = 1024;
    constexpr int kLineFloats = kCacheLine / sizeof(float);
    unroll<Count / kLineFloats>([&](auto line) { prefetch(values + kAhead + (line * kLineFloats)); });
}

/// The largest, lane by lane.
template <typename V>
V::Floats magnitudes(const float* values, std::int64_t count) {
    auto even = V::abs(V::load(values));
    auto odd = V::abs(V::load(values + V::kLanes));
    for (std::int64_t i = 2 * V::kLanes; i < count; i += 2 * V::kLanes) {
        even = V::max(even, V::abs(V::load(values + i)));
        odd = V::max(odd, V::abs(V::load(values + i + V::kLanes)));
    }
    return V::max(even, odd);
}

/// The step that maps the largest of some values to `limit`, and its inverse.
template <typename V>
struct Step {
    float size;
    V::Floats inverse;

    Step(const float* values, std::int64_t count, float limit) {
        const float largest = V::largest(magnitudes<V>(values, count));
        size = largest / limit;
        inverse = V::splat(largest > kSmallestStep ? limit / largest : 0.0F);
    }

    [[nodiscard]] V::Ints round(const float* values, std::ptrdiff_t vector) const {
        return V::round(V::load(values + (vector * V::kLanes)) * inverse);
    }
};

/// Rounds as many values as `bytes` holds, and returns the sums of the bytes, lane by lane.
template <typename V, std::size_t Count>
V::Floats round_to_bytes(const float* values, typename V::Floats inverse,
                         std::array<std::int8_t, Count>& bytes) {
    typename V::Floats sums{};
    for (std::size_t first = 0; first < Count; first += 32) {
        std::array<typename V::Ints, 32 / V::kLanes> rounded;
        unroll<32 / V::kLanes>([&](auto i) {
            rounded[i] = V::round(V::load(values + first + (i * V::kLanes)) * inverse);
            sums += V::to_floats(rounded[i]);
        });
        V::store_bytes(&bytes[first], rounded);
    }
    return sums;
}

/// `quantize` for a block that needs nothing of the rest of its row.
template <typename Block>
struct SelfContained {
    static float quantize(const float* row, std::int64_t columns, Block* block, std::int64_t stride) {
        for (const float* end = row + columns; row != end; row += Block::kColumns, block += stride) {
            prefetch_beyond<Block::kColumns>(row);
            block->set(row);
        }
        return 1.0F;
    }

private:
    friend Block;
    SelfContained() = default;
};

/// Not rounded at all.
struct FloatBlock : SelfContained<FloatBlock> {
    static constexpr int kColumns = 32;

    std::array<float, kColumns> values;

    void set(const float* row) { std::memcpy(values.data(), row, sizeof(values)); }
};

/// 16 bits, with one step for the whole token. Where the products of 8-bit weights with bytes overflow a
/// partial sum, this takes no more instructions than bytes would, and loses less.
template <typename V, int Columns>
struct ShortBlock {
    static constexpr int kColumns = Columns;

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

/// 8 bits with one step, for a block of weights that have one scale and are stored `Bias` too high.
template <typename V, int Columns, int Bias>
struct ByteBlock {
    static constexpr int kColumns = Columns;

    std::array<std::int8_t, kColumns> values;
    Offset<V> offset;  ///< What `dot_bytes` starts from, to take the bias out again.
    float scale;

    /// A vector of blocks at a time, so that no block waits for its own maximum and division.
    REAME_KERNEL static float quantize(const float* row, std::int64_t columns, ByteBlock* blocks,
                                       std::int64_t stride) {
        using Floats = V::Floats;
        for (std::int64_t left = columns / kColumns; left > 0; left -= V::kLanes) {
            const std::int64_t count = std::min<std::int64_t>(left, V::kLanes);
            std::array<Floats, V::kLanes> by_lane;
            unroll<V::kLanes>([&](auto i) {
                by_lane[i] = magnitudes<V>(row + (std::min<std::int64_t>(i, count - 1) * kColumns), kColumns);
            });
            const Floats largest = V::across(by_lane, V::max);
            const Floats steps = largest / V::splat(INT8_MAX);
            const Floats inverses = V::splat(INT8_MAX) / V::max(V::splat(kSmallestStep), largest);
            for (std::int64_t i = 0; i < count; ++i) {
                prefetch_beyond<kColumns>(row + (i * kColumns));
                blocks[i * stride].scale = steps[i];
                by_lane[i] =
                    round_to_bytes<V>(row + (i * kColumns), V::splat(inverses[i]), blocks[i * stride].values);
            }
            if constexpr (V::kWidePartials) {
                const auto offsets = std::bit_cast<std::array<std::uint32_t, V::kLanes>>(
                    V::round(V::across(by_lane, std::plus{}) * V::splat(-Bias)));
                for (std::int64_t i = 0; i < count; ++i) blocks[i * stride].offset.set(offsets[i]);
            } else {
                for (std::int64_t i = 0; i < count; ++i) blocks[i * stride].set_offset();
            }
            row += count * kColumns;
            blocks += count * stride;
        }
        return 1.0F;
    }

    void set_offset() {
        int low = 0;
        int high = 0;
        for (int i = 0; i < kColumns; i += 16) {
            const auto sums = V::short_sums(&values[i]);
            low += sums[0];
            high += sums[1];
        }
        offset.set(V::partial_of(-Bias * low, -Bias * high));
    }
};

/// 8 bits with one step, for the K-quants, whose blocks are divided into groups.
template <typename V, int Groups, int Bias>
struct GroupedBlock : SelfContained<GroupedBlock<V, Groups, Bias>> {
    static constexpr int kColumns = 256;

    std::array<std::int8_t, kColumns> values;
    /// The sum of each 32 values, for formats that subtract a minimum from their weights.
    std::array<std::int16_t, kColumns / 32> sums;
    /// What `dot_bytes` starts each group from, for weights that are stored `Bias` too high.
    std::array<std::uint32_t, Groups> offsets;
    float scale;

    void set(const float* row) {
        const Step<V> step(row, kColumns, INT8_MAX);
        scale = step.size;
        round_to_bytes<V>(row, step.inverse, values);
        sums = {};
        offsets = {};
        static_assert(V::kWidePartials || Groups == kColumns / 16);  // Pairs of shorts do not add as words.
        for (int column = 0; column < kColumns; column += 16) {
            const auto [low, high] = V::short_sums(&values[column]);
            offsets[column / (kColumns / Groups)] += V::partial_of(-Bias * low, -Bias * high);
            sums[column / 32] = static_cast<std::int16_t>(sums[column / 32] + low + high);
        }
    }
};

}  // namespace reame::kernels
