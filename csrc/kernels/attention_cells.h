#pragma once

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/attention_plan.h"
#include "kernels/memory.h"
#include "kernels/unroll.h"

// How one head of a cell is read from the KV cache. A reader gives a vector of its floats at a time.

namespace reame::kernels {

template <typename V>
struct HalfReader {
    V::Floats operator()(const std::byte* cell, std::ptrdiff_t vector) const {
        return V::load(reinterpret_cast<const Half*>(cell) + (vector * V::kLanes));
    }
};

/// For heads that do not fill their last word, which it pads with zeros.
template <typename V>
struct PaddedReader {
    std::ptrdiff_t size;

    V::Floats operator()(const std::byte* cell, std::ptrdiff_t vector) const {
        return (vector + 1) * V::kLanes <= size ? HalfReader<V>{}(cell, vector)
                                                : padded(cell, vector * V::kLanes);
    }

private:
    [[gnu::noinline]] V::Floats padded(const std::byte* cell, std::ptrdiff_t first) const {
        std::array<Half, V::kLanes> halves{};
        if (first < size)
            std::memcpy(halves.data(), cell + (first * sizeof(Half)), (size - first) * sizeof(Half));
        return V::load(halves.data());
    }
};

template <typename V, typename Block>
struct BlockReader {
    V::Floats operator()(const std::byte* cell, std::size_t vector) const {
        constexpr std::size_t kBlockVectors = 32 / V::kLanes;
        const Block& block = reinterpret_cast<const Block*>(cell)[vector / kBlockVectors];
        return values_of(block, vector % kBlockVectors * V::kLanes) * V::splat(V::to_float(block.d));
    }

private:
    static V::Floats values_of(const block_q8_0& block, std::size_t first) {
        return V::to_floats(V::widen(&block.qs[first]));
    }
    static V::Floats values_of(const block_q4_0& block, std::size_t first) {
        constexpr std::int32_t kNibble = 0xF;
        const auto bytes = V::widen(&block.qs[first % 16]);
        const auto nibbles = (first < 16 ? bytes : V::shift_right(bytes, 4)) & V::splat_word(&kNibble);
        return V::to_floats(nibbles) - V::splat(8);
    }
};

/// For each lane's cell, the largest of its `bits_of(cell, 0 to count - 1)` under a mask, short by short.
template <typename V>
V::Ints largest_shorts(std::ptrdiff_t count, std::uint32_t mask, const auto& bits_of) {
    using Floats = V::Floats;
    using Ints = V::Ints;
    const auto larger = [](Floats a, Floats b) {
        return std::bit_cast<Floats>(V::max_shorts(std::bit_cast<Ints>(a), std::bit_cast<Ints>(b)));
    };
    const Ints kept = V::splat_word(&mask);
    std::array<Floats, V::kLanes> largest{};
    unroll<V::kLanes / 8>([&](auto batch) {
        for (std::ptrdiff_t index = 0; index < count; ++index) {
            unroll<8>([&](int i) {
                const int cell = (batch * 8) + i;
                largest[cell] = larger(largest[cell], std::bit_cast<Floats>(bits_of(cell, index) & kept));
            });
        }
    });
    return std::bit_cast<Ints>(V::across(largest, larger));
}

/// For each lane's cell, a power of two that is more than half of every magnitude in it. Infinity if the cell
/// is not finite.
template <typename V, typename Reader>
V::Floats peaks_of(Reader read, const auto& cell_of, std::ptrdiff_t vectors) {
    return std::bit_cast<typename V::Floats>(largest_shorts<V>(
        vectors, 0x7F800000,
        [&](int cell, auto vector) { return std::bit_cast<typename V::Ints>(read(cell_of(cell), vector)); }));
}

/// F16 shows its exponents without being converted, two vectors at a time. So `vectors` must be even.
template <typename V>
V::Floats peaks_of(HalfReader<V> /*read*/, const auto& cell_of, std::ptrdiff_t vectors) {
    constexpr std::uint32_t kTopExponents = 0x70000000;  // With these bits, F16's infinity is a float's.
    const auto pairs = largest_shorts<V>(vectors / 2, 0x7C007C00, [&](int cell, auto index) {
        return V::load(reinterpret_cast<const std::uint32_t*>(cell_of(cell)) + (index * V::kLanes));
    });
    const auto exponents = V::shift_left(V::max_shorts(pairs, V::shift_right(pairs, 16)), 16);
    return std::bit_cast<typename V::Floats>(V::shift_right(exponents, 3) | V::splat_word(&kTopExponents)) *
           V::splat(0x1p-112F);
}

/// Calls `body` with the reader of a cache, of which it will read a multiple of `step` values.
template <typename V, typename Body>
void with_reader(const ggml_tensor& cache, int step, const Body& body) {
    if (cache.type == GGML_TYPE_Q8_0) return body(BlockReader<V, block_q8_0>{});
    if (cache.type == GGML_TYPE_Q4_0) return body(BlockReader<V, block_q4_0>{});
    if (cache.ne[0] % step == 0) return body(HalfReader<V>{});
    body(PaddedReader<V>{cache.ne[0]});
}

/// Fetches a tile's cells under a range of heads, a few at a time, in the order in which they lie in memory.
/// Fetched in bursts, they would stall the arithmetic, and AMD's cores would drop most of them.
class CellPrefetcher {
public:
    CellPrefetcher(const ggml_tensor& cache, const Tile& tile, int first_head, int heads)
        : first_(AttentionNode::at<const std::byte>(cache, 0, first_head, 0)),
          stride_(cache.nb[1]),
          head_bytes_(cache.nb[2]),
          cell_(tile.cells.data()),
          heads_(heads) {}

    /// Fetches as much as this many cells hold under one head.
    void run(int cells) {
        for (; cells > 0; --cells) {
            const std::byte* line = first_ + (*cell_ * stride_) + (head_ * head_bytes_);
            for (const std::byte* end = line + head_bytes_; line < end; line += kCacheLine) prefetch(line);
            if (++head_ == heads_) {
                head_ = 0;
                ++cell_;
            }
        }
    }

private:
    const std::byte* first_;
    std::size_t stride_;
    std::size_t head_bytes_;
    const std::int32_t* cell_;
    int heads_;
    int head_ = 0;
};

}  // namespace reame::kernels
