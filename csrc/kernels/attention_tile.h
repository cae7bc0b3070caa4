#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <vector>

#include "kernels/attention_cells.h"
#include "kernels/attention_words.h"

namespace reame::kernels {

/// A float for each seat of a tile.
template <typename V>
using TileFloats = std::array<typename V::Floats, kTileSeats / V::kLanes>;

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
        words_.resize(divide_up<std::size_t>(vectors_of(cache), W::kValues) * kTileSeats);
    }

    /// A seat has a lane, and a word holds neighbouring vectors of its key: word by word, `kParts` apart.
    REAME_KERNEL void convert_keys(const ggml_tensor& cache, int head, const Tile& tile,
                                   CellPrefetcher& ahead) {
        const std::ptrdiff_t vectors = vectors_of(cache);
        with_reader<V>(cache, kSpanSeats, [&](auto read) {
            const auto [begin, end] = measure(cache, head, tile, read, ahead);
            for (std::ptrdiff_t first = begin; first < end; first += V::kLanes) {
                ahead.run(V::kLanes / 2);
                Ints* to = &words_[first / V::kLanes];
                for (std::ptrdiff_t vector = 0; vector < vectors; vector += W::kValues) {
                    std::array<Ints, V::kLanes> square;
                    unroll<V::kLanes>([&](auto lane) {
                        const Floats stretch = V::splat(stretches_[first + lane]);
                        square[lane] = W::of([&](int i) {
                            return W::stretched(read(cells_[first + lane], vector + i), stretch);
                        });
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
        const std::ptrdiff_t vectors = vectors_of(cache);
        with_reader<V>(cache, kSpanSeats, [&](auto read) {
            const auto [begin, end] = measure(cache, head, tile, read, ahead);
            for (std::ptrdiff_t word = begin / W::kValues; word < end / W::kValues; word += kBatchCells) {
                ahead.run(kBatchCells * W::kValues / 2);
                const std::ptrdiff_t first = (word / V::kLanes * kSpanSeats) + (word % V::kLanes);
                std::array<std::array<const std::byte*, W::kValues>, kBatchCells> cells;
                std::array<std::array<Floats, W::kValues>, kBatchCells> stretches;
                unroll<kBatchCells>([&](auto j) {
                    unroll<W::kValues>([&](auto i) {
                        cells[j][i] = cells_[first + j + (i * V::kLanes)];
                        stretches[j][i] = V::splat(stretches_[first + j + (i * V::kLanes)]);
                    });
                });
                Ints* to = &words_[word * vectors];
                if constexpr (!W::kRounded) steps_[first / V::kLanes] = finite_or_nan(read, first, vectors);
                for (std::ptrdiff_t vector = 0; vector < vectors; ++vector) {
                    unroll<kBatchCells>([&](auto j) {
                        to[(j * vectors) + vector] = W::finite(W::of(
                            [&](int i) { return W::stretched(read(cells[j][i], vector), stretches[j][i]); }));
                    });
                }
            }
        });
    }

    [[nodiscard]] const Ints* words() const { return words_.data(); }
    /// What each seat's products must be multiplied by. Not finite for a cell that is not. Keys have steps
    /// only if they are rounded.
    [[nodiscard]] Floats step(int part) const { return steps_[part]; }

private:
    static constexpr int kBatchCells = 4;  // Their addresses stay in registers.

    /// For a vector of seats, one if the cell is finite, and NaN if `W::finite` would conceal that it is not.
    [[nodiscard]] Floats finite_or_nan(auto read, std::ptrdiff_t first, std::ptrdiff_t vectors) const {
        static_assert(W::kRounded || kBatchCells == V::kLanes);
        std::array<Floats, V::kLanes> sums{};  // A cache's numbers are too small to overflow them.
        for (std::ptrdiff_t vector = 0; vector < vectors; ++vector)
            unroll<V::kLanes>([&](auto i) { sums[i] += read(cells_[first + i], vector); });
        return V::fma(V::across(sums, std::plus{}), Floats{}, V::splat(1));
    }

    /// Finds the cells and their scales, and returns the seats of the spans that have any.
    template <typename Reader>
    std::pair<int, int> measure(const ggml_tensor& cache, int head, const Tile& tile, Reader read,
                                CellPrefetcher& ahead) {
        const int begin = first_span(tile.filled) * kSpanSeats;
        const int end = end_span(tile.filled) * kSpanSeats;
        const auto* cells = AttentionNode::at<const std::byte>(cache, 0, head, 0);
        const std::size_t stride = cache.nb[1];
        for (int seat = begin; seat < end; ++seat) cells_[seat] = cells + (tile.cells[seat] * stride);
        const std::ptrdiff_t vectors = vectors_of(cache);
        for (std::ptrdiff_t first = begin; first < end; first += V::kLanes) {
            ahead.run(V::kLanes / 2);
            if constexpr (W::kRounded) {
                steps_[first / V::kLanes] =
                    peaks_of<V>(read, [&](int i) { return cells_[first + i]; }, vectors);
            }
        }
        if constexpr (W::kRounded) {
            for (std::ptrdiff_t part = begin / V::kLanes; part < end / V::kLanes; ++part) {
                const auto [stretch, step] = W::cell_scale(steps_[part]);
                V::store(&stretches_[part * V::kLanes], stretch);
                steps_[part] = step;
            }
        }
        return {begin, end};
    }

    TileFloats<V> steps_{};
    std::array<float, kTileSeats> stretches_{};
    std::array<const std::byte*, kTileSeats> cells_{};
    std::vector<Ints> words_;
};

}  // namespace reame::kernels
