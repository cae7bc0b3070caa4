#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/isa.h"
#include "kernels/unroll.h"

// The forms of a token's activations that the formats multiply. `quantize` writes a token's blocks `stride`
// blocks apart, and returns the factor that its results still need.

namespace reame::kernels {

template <typename V>
float largest_magnitude(const float* values, std::int64_t count) {
    typename V::Floats even{};
    typename V::Floats odd{};
    for (std::int64_t i = 0; i < count; i += 2 * V::kLanes) {
        even = V::max(even, V::abs(V::load(values + i)));
        odd = V::max(odd, V::abs(V::load(values + i + V::kLanes)));
    }
    return V::largest(V::max(even, odd));
}

/// The step that maps `largest` to `limit`, and its inverse.
template <typename V>
struct Step {
    float size;
    V::Floats inverse;

    Step(float largest, float limit) {
        constexpr float kSmallest = 1e-30F;  // Below this the inverse could overflow.
        size = largest / limit;
        inverse = V::splat(largest > kSmallest ? limit / largest : 0.0F);
    }

    [[nodiscard]] V::Ints round(const float* values, std::ptrdiff_t vector) const {
        return V::round(V::load(values + (vector * V::kLanes)) * inverse);
    }
};

/// Rounds as many values as `bytes` holds, and returns their step.
template <typename V, std::size_t Count>
float round_to_bytes(const float* values, float largest, std::array<std::int8_t, Count>& bytes) {
    const Step<V> step(largest, INT8_MAX);
    for (std::size_t first = 0; first < Count; first += 32) {
        std::array<typename V::Ints, 32 / V::kLanes> rounded;
        unroll<32 / V::kLanes>([&](auto i) { rounded[i] = step.round(values + first, i); });
        V::store_bytes(&bytes[first], rounded);
    }
    return step.size;
}

/// `quantize` for a block that needs nothing of the rest of its row.
template <typename Block>
struct SelfContained {
    static float quantize(const float* row, std::int64_t columns, Block* block, std::int64_t stride) {
        for (const float* end = row + columns; row != end; row += Block::kColumns, block += stride)
            block->set(row);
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
template <typename V>
struct ShortBlock {
    static constexpr int kColumns = 32;

    std::array<std::int16_t, kColumns> values;

    static float quantize(const float* row, std::int64_t columns, ShortBlock* block, std::int64_t stride) {
        const Step<V> step(largest_magnitude<V>(row, columns), INT16_MAX);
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
    std::uint32_t offset;  ///< What `dot_bytes` starts from, to take the bias out again.
    float scale;

    /// In three sweeps. Done block by block, each of these short steps would wait for the one before it.
    REAME_KERNEL static float quantize(const float* row, std::int64_t columns, ByteBlock* first,
                                       std::int64_t stride) {
        const auto sweep = [&](const auto& step) {
            for (std::int64_t i = 0; i < columns / kColumns; ++i)
                step(first[i * stride], row + (i * kColumns));
        };
        sweep(
            [](ByteBlock& block, const float* from) { block.scale = largest_magnitude<V>(from, kColumns); });
        sweep([](ByteBlock& block, const float* from) {
            block.scale = round_to_bytes<V>(from, block.scale, block.values);
        });
        sweep([](ByteBlock& block, const float* /*from*/) { block.set_offset(); });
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
        offset = V::partial_of(-Bias * low, -Bias * high);
    }
};

/// 8 bits with one step, for the K-quants, whose blocks are divided into groups.
template <typename V>
struct GroupedBlock : SelfContained<GroupedBlock<V>> {
    static constexpr int kColumns = 256;

    std::array<std::int8_t, kColumns> values;
    /// The sum of each 32 values, for formats that subtract a minimum from their weights.
    std::array<std::int16_t, kColumns / 32> sums;
    /// What `dot_bytes` starts each 16 values from, for weights that are stored 32 too high.
    std::array<std::uint32_t, kColumns / 16> offsets;
    float scale;

    void set(const float* row) {
        scale = round_to_bytes<V>(row, largest_magnitude<V>(row, kColumns), values);
        sums = {};
        for (std::size_t group = 0; group < offsets.size(); ++group) {
            const auto [low, high] = V::short_sums(&values[16 * group]);
            offsets[group] = V::partial_of(-32 * low, -32 * high);
            sums[group / 2] = static_cast<std::int16_t>(sums[group / 2] + low + high);
        }
    }
};

}  // namespace reame::kernels
