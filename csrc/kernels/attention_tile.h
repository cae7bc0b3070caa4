#pragma once

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <vector>

#include "kernels/attention_plan.h"
#include "kernels/attention_words.h"
#include "kernels/memory.h"

namespace reame::kernels {

/// A float for each seat of a tile.
template <typename V>
using TileFloats = std::array<typename V::Floats, kTileSeats / V::kLanes>;

/// Fetches a tile's cells under a range of heads, one head of one cell at a time, in the order in which
/// they lie in memory. Fetched in one burst, they would stall the arithmetic.
class CellPrefetcher {
public:
    CellPrefetcher(const ggml_tensor& cache, const Tile& tile, int first_head, int heads)
        : first_(AttentionNode::at<const std::byte>(cache, 0, first_head, 0)),
          cell_bytes_(cache.nb[1]),
          head_bytes_(cache.nb[2]),
          range_bytes_(heads * cache.nb[2]),
          bytes_(ggml_row_size(cache.type, cache.ne[0])),
          cell_(tile.cells.data()) {}

    void run() {
        const std::byte* head = first_ + (*cell_ * cell_bytes_) + offset_;
        for (std::size_t i = 0; i < bytes_; i += kCacheLine)
            __builtin_prefetch(head + i, /*write=*/0, kLevel2);
        offset_ += head_bytes_;
        if (offset_ < range_bytes_) return;
        offset_ = 0;
        ++cell_;
    }

private:
    static constexpr int kLevel2 = 2;

    const std::byte* first_;
    std::size_t cell_bytes_;
    std::size_t head_bytes_;
    std::size_t range_bytes_;
    std::size_t bytes_;
    const std::int32_t* cell_;
    std::size_t offset_ = 0;
};

/// The keys or the values of a tile under one head, as words. They are converted once for all its viewers.
template <typename V>
class ConvertedTile {
    using Floats = V::Floats;
    using Ints = V::Ints;
    using W = Words<V>;

public:
    static constexpr int kParts = kTileSeats / V::kLanes;
    /// Seats are converted in spans, whose weights fill one vector of words.
    static constexpr int kSpanSeats = V::kLanes * W::kValues;

    static int vectors_of(const ggml_tensor& cache) {
        return divide_up(static_cast<int>(cache.ne[0]), V::kLanes);
    }
    static int first_span(Seats seats) { return std::countr_zero(seats) / kSpanSeats; }
    static int end_span(Seats seats) { return divide_up(kTileSeats - std::countl_zero(seats), kSpanSeats); }

    void reserve(const ggml_tensor& cache) {
        if (vectors_ == vectors_of(cache)) return;
        const std::size_t word_vectors = divide_up(vectors_of(cache), W::kValues);
        words_.resize(word_vectors * kTileSeats);
        span_.assign(word_vectors * W::kValues * kSpanSeats, Floats{});
        vectors_ = vectors_of(cache);
    }

    /// A seat has a lane, and a word holds neighbouring vectors of its key: word by word, `kParts` apart.
    REAME_KERNEL void convert_keys(const ggml_tensor& cache, int head, const Tile& tile,
                                   CellPrefetcher& ahead) {
        for_spans(cache, head, tile, ahead, [&](std::ptrdiff_t span) {
            for (std::ptrdiff_t part = 0; part < W::kValues; ++part) {
                Ints* to = &words_[(span * W::kValues) + part];
                for (std::ptrdiff_t vector = 0; vector < vectors_; vector += W::kValues) {
                    std::array<Ints, V::kLanes> square;
                    unroll<V::kLanes>([&](auto lane) {
                        square[lane] =
                            W::of([&](int i) { return stretched((part * V::kLanes) + lane, vector + i); });
                    });
                    V::transpose(square);
                    unroll<V::kLanes>([&](auto word) { to[word * kParts] = square[word]; });
                    to += V::kLanes * kParts;
                }
            }
        });
    }

    /// A dimension has a lane, and a word holds the same lane of a span's parts: word by word, a head apart.
    REAME_KERNEL void convert_values(const ggml_tensor& cache, int head, const Tile& tile,
                                     CellPrefetcher& ahead) {
        for_spans(cache, head, tile, ahead, [&](std::ptrdiff_t span) {
            const std::ptrdiff_t vectors = vectors_;
            for (std::ptrdiff_t vector = 0; vector < vectors; ++vector) {
                Ints* to = &words_[(span * V::kLanes * vectors) + vector];
                unroll<V::kLanes>([&](auto lane) {
                    to[lane * vectors] =
                        W::finite(W::of([&](int i) { return stretched((i * V::kLanes) + lane, vector); }));
                });
            }
        });
    }

    [[nodiscard]] const Ints* words() const { return words_.data(); }
    /// What each seat's products must be multiplied by.
    [[nodiscard]] Floats step(int part) const { return W::kRounded ? steps_[part] : V::splat(1); }

private:
    static constexpr int kBlockVectors = 32 / V::kLanes;

    [[nodiscard]] Ints stretched(std::ptrdiff_t seat, std::ptrdiff_t vector) const {
        return W::stretched(span_[(vector * kSpanSeats) + seat], V::splat(stretches_[seat]));
    }

    /// Calls `body(span)` with each span's cells in `span_`.
    template <typename Body>
    void for_spans(const ggml_tensor& cache, int head, const Tile& tile, CellPrefetcher& ahead,
                   const Body& body) {
        for (int span = first_span(tile.filled); span < end_span(tile.filled); ++span) {
            for (int i = 0; i < W::kValues; ++i) {
                const int part = (span * W::kValues) + i;
                std::array<const std::byte*, V::kLanes> cells;
                CellPrefetcher cursor = ahead;
                for (int lane = 0; lane < V::kLanes; ++lane) {
                    cells[lane] =
                        AttentionNode::at<std::byte>(cache, tile.cells[(part * V::kLanes) + lane], head, 0);
                    cursor.run();
                }
                ahead = cursor;
                const Floats lengths = read(cache, cells, &span_[i * V::kLanes]);
                if constexpr (W::kRounded) {
                    V::store(&stretches_[i * V::kLanes], W::stretch_of(lengths));
                    steps_[part] = W::step_of(lengths);
                }
            }
            body(span);
        }
    }

    /// Writes the floats of a few cells, padded with zeros to whole vectors, and returns their lengths.
    static Floats read(const ggml_tensor& cache, const std::array<const std::byte*, V::kLanes>& cells,
                       Floats* to) {
        std::array<Floats, V::kLanes> squares{};
        const auto read_vectors = [&](std::ptrdiff_t begin, std::ptrdiff_t end, const auto& vector_of) {
            for (std::ptrdiff_t vector = begin; vector < end; ++vector) {
                unroll<V::kLanes>([&](auto lane) {
                    const Floats values = to[(vector * kSpanSeats) + lane] = vector_of(cells[lane], vector);
                    squares[lane] = V::fma(values, values, squares[lane]);
                });
            }
        };
        const std::ptrdiff_t whole = cache.ne[0] / V::kLanes;
        if (cache.type == GGML_TYPE_Q8_0) {
            read_vectors(0, whole, from_blocks<block_q8_0>);
        } else if (cache.type == GGML_TYPE_Q4_0) {
            read_vectors(0, whole, from_blocks<block_q4_0>);
        } else {
            read_vectors(0, whole, from_halves);
            read_vectors(whole, vectors_of(cache), [&](const std::byte* cell, std::ptrdiff_t vector) {
                return from_last_halves(cell + (vector * V::kLanes * sizeof(Half)), cache.ne[0] % V::kLanes);
            });
        }
        return V::sqrt(V::across(squares, std::plus{}));
    }

    static Floats from_halves(const std::byte* cell, std::ptrdiff_t vector) {
        return V::load(reinterpret_cast<const Half*>(cell) + (vector * V::kLanes));
    }
    [[gnu::noinline]] static Floats from_last_halves(const std::byte* halves, std::size_t count) {
        std::array<Half, V::kLanes> padded{};
        std::memcpy(padded.data(), halves, count * sizeof(Half));
        return V::load(padded.data());
    }
    template <typename Block>
    static Floats from_blocks(const std::byte* cell, std::ptrdiff_t vector) {
        const Block& block = reinterpret_cast<const Block*>(cell)[vector / kBlockVectors];
        return values_of(block, vector % kBlockVectors * V::kLanes) * V::splat(V::to_float(block.d));
    }
    static Floats values_of(const block_q8_0& block, std::ptrdiff_t first) {
        return V::to_floats(V::widen(&block.qs[first]));
    }
    static Floats values_of(const block_q4_0& block, std::ptrdiff_t first) {
        constexpr std::int32_t kNibble = 0xF;
        const Ints bytes = V::widen(&block.qs[first % 16]);
        const Ints nibbles = (first < 16 ? bytes : V::shift_right(bytes, 4)) & V::splat_word(&kNibble);
        return V::to_floats(nibbles) - V::splat(8);
    }

    TileFloats<V> steps_{};
    std::array<float, kSpanSeats> stretches_{};
    std::vector<Ints> words_;
    std::vector<Floats> span_;  ///< By vector, then by seat.
    int vectors_ = 0;
};

}  // namespace reame::kernels
