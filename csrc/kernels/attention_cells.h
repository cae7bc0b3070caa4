#pragma once

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "kernels/attention_plan.h"
#include "kernels/memory.h"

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

/// Calls `body` with the reader of a cache, of which it will read a multiple of `step` values.
template <typename V, typename Body>
void with_reader(const ggml_tensor& cache, int step, const Body& body) {
    if (cache.type == GGML_TYPE_Q8_0) return body(BlockReader<V, block_q8_0>{});
    if (cache.type == GGML_TYPE_Q4_0) return body(BlockReader<V, block_q4_0>{});
    if (cache.ne[0] % step == 0) return body(HalfReader<V>{});
    body(PaddedReader<V>{cache.ne[0]});
}

/// Fetches a tile's cells under a range of heads, a few at a time, in the order in which they lie in memory.
/// Fetched in one burst, they would stall the arithmetic.
class CellPrefetcher {
public:
    CellPrefetcher(const ggml_tensor& cache, const Tile& tile, int first_head, int heads)
        : first_(AttentionNode::at<const std::byte>(cache, 0, first_head, 0)),
          stride_(cache.nb[1]),
          bytes_(heads * cache.nb[2]),
          cell_(tile.cells.data()),
          heads_(heads) {}

    /// Fetches about as much as this many cells hold under one head.
    void run(int cells) {
        for (due_ += cells; due_ >= heads_; due_ -= heads_) {
            const std::byte* line = first_ + (*cell_++ * stride_);
            for (const std::byte* end = line + bytes_; line < end; line += kCacheLine) prefetch(line);
        }
    }

private:
    const std::byte* first_;
    std::size_t stride_;
    std::size_t bytes_;
    const std::int32_t* cell_;
    int heads_;
    int due_ = 0;
};

}  // namespace reame::kernels
