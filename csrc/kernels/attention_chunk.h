#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/attention_tile.h"

namespace reame::kernels {

/// Attention for one bundle and a range of heads, on one thread. A row is one query under one head.
///
/// It sweeps the keys for every score and each row's maximum, and then the values. No running maximum
/// rescales a sum, so a row's result does not depend on where tiles begin.
template <typename V>
class AttentionChunk {
    using Floats = V::Floats;
    using Offsets = std::array<std::size_t, kTileCells>;
    /// For more rows than this, converting a tile once beats converting it as each reads it.
    static constexpr int kMostDirectUsers = std::max(3, kMostRows<V>);
    static constexpr int kParts = kTileCells / V::kLanes;

public:
    /// How many vectors of scratch a chunk needs.
    static std::size_t scratch_size(const AttentionNode& node, std::size_t rows, std::size_t tiles) {
        const std::size_t sizes = vectors_of(node.k) + vectors_of(node.v);
        return (kTileCells * sizes) + (rows * (sizes + 2 + (tiles * kParts)));
    }

    AttentionChunk(const AttentionNode& node, const AttentionPlan& plan, const Bundle& bundle, int first_head,
                   int heads, Floats* scratch)
        : node_(node),
          plan_(plan),
          bundle_(bundle),
          first_head_(first_head),
          heads_(heads),
          rows_(std::ptrdiff_t{heads} * bundle.queries),
          key_vectors_(vectors_of(node.k)),
          value_vectors_(vectors_of(node.v)),
          converted_{scratch},
          queries_(scratch + (std::ptrdiff_t{kTileCells} * (key_vectors_ + value_vectors_))),
          outputs_(queries_ + (rows_ * key_vectors_)),
          totals_(outputs_ + (rows_ * value_vectors_)),
          maxima_(totals_ + rows_),
          scores_(reinterpret_cast<TileFloats<V>*>(maxima_ + rows_)) {}

    void run() {
        begin_rows();
        score();
        for (std::ptrdiff_t row = 0; row < rows_; ++row) maxima_[row] = V::splat(V::largest(maxima_[row]));
        gather();
        finish_rows();
    }

private:
    struct Row {
        std::ptrdiff_t index;
        int query;  ///< Within the bundle.
        int head;
    };

    static int vectors_of(const ggml_tensor& tensor) {
        return divide_up(static_cast<int>(tensor.ne[0]), V::kLanes);
    }

    /// Calls `body` for the rows of `viewers` under the heads [begin, end).
    template <typename Body>
    void for_rows(std::uint32_t viewers, int begin, int end, const Body& body) const {
        for (int head = begin; head < end; ++head) {
            const std::ptrdiff_t first = std::ptrdiff_t{head - first_head_} * bundle_.queries;
            for (std::uint32_t left = viewers; left != 0; left &= left - 1) {
                const int query = std::countr_zero(left);
                body(Row{.index = first + query, .query = query, .head = head});
            }
        }
    }

    /// Calls `body(first row, rows, visible cells)` for the rows of a tile's viewers under the heads [begin,
    /// end). `rows` is a constant: neighbours that see the whole tile go together.
    template <typename Body>
    void for_row_groups(const Tile& tile, int begin, int end, const Body& body) const {
        // When every query sees it all, the rows of one head run on into those of the next.
        const int heads = tile.whole_viewers == all_queries() ? end - begin : 1;
        for (int head = begin; head < end; head += heads) {
            for (std::uint32_t left = tile.viewers; left != 0;) {
                const int query = std::countr_zero(left);
                const int run = std::max(1, std::countr_one(tile.whole_viewers >> query));
                left &= ~(~0U >> (kBundleQueries - run) << query);
                std::ptrdiff_t row = (std::ptrdiff_t{head - first_head_} * bundle_.queries) + query;
                for (int rows = run * heads; rows > 0; rows -= kMostRows<V>, row += kMostRows<V>) {
                    with_constant<kMostRows<V>>(std::min(rows, kMostRows<V>),
                                                [&](auto count) { body(row, count, tile.visible[query]); });
                }
            }
        }
    }

    [[nodiscard]] std::uint32_t all_queries() const { return ~0U >> (kBundleQueries - bundle_.queries); }

    template <typename Body>
    void for_all_rows(const Body& body) const {
        for_rows(all_queries(), first_head_, first_head_ + heads_, body);
    }

    void begin_rows() {
        std::fill(queries_, maxima_, Floats{});
        for_all_rows([&](const Row& row) {
            std::memcpy(queries_ + (row.index * key_vectors_),
                        node_.query(bundle_.first_query + row.query, row.head),
                        node_.k.ne[0] * sizeof(float));
            maxima_[row.index] = V::splat(node_.sink(row.head));
        });
    }

    REAME_KERNEL void score() {
        const bool adjusts = node_.softcap != 0 || plan_.bias(0) != nullptr;
        const Floats scale = V::splat(node_.scale);
        sweep(
            node_.k, [](auto&&...) {},
            [&](const auto& keys, const Tile& tile, std::ptrdiff_t first, auto rows, unsigned visible,
                TileFloats<V>* stored) {
                const auto dots = dot_keys<V, rows>(keys, queries_ + (first * key_vectors_), key_vectors_);
                Floats* maxima = maxima_ + first;
                unroll<rows>([&](auto i) {
                    TileFloats<V> scores = dots[i];
                    for (Floats& part : scores) part *= scale;
                    if (adjusts) scores = adjusted(scores, tile, first + i);
                    if constexpr (rows == 1) hide(scores, visible);
                    for (const Floats& part : scores) maxima[i] = V::max(maxima[i], part);
                    stored[i] = scores;
                });
            });
    }

    static void hide(TileFloats<V>& scores, unsigned visible) {
        if (visible == kWholeTile) return;
        unroll<kParts>([&](auto i) {
            scores[i] = V::select(visible >> (i * V::kLanes), scores[i], V::splat(-INFINITY));
        });
    }

    [[nodiscard, gnu::noinline]] TileFloats<V> adjusted(TileFloats<V> scores, const Tile& tile,
                                                        std::ptrdiff_t row) const {
        const auto query = static_cast<int>(row % bundle_.queries);
        const int head = first_head_ + static_cast<int>(row / bundle_.queries);
        if (node_.softcap != 0) {
            const Floats cap = V::splat(node_.softcap);
            for (Floats& part : scores) part = cap * hyperbolic_tangent<V>(part / cap);
        }
        if (const Half* by_cell = plan_.bias(bundle_.first_query + query)) {
            std::array<Half, kTileCells> bias{};
            std::ranges::transform(tile.cells, bias.begin(),
                                   [&](std::int32_t cell) { return by_cell[cell]; });
            const Floats slope = V::splat(node_.slope(head));
            unroll<kParts>([&](auto i) { scores[i] += slope * V::load(&bias[i * V::kLanes]); });
        }
        return scores;
    }

    REAME_KERNEL void gather() {
        sweep(
            node_.v,
            [&](const Row& row, TileFloats<V>& scores) {
                for (Floats& part : scores) part = exponential<V>(part - maxima_[row.index]);
            },
            [&](const auto& values, const Tile& /*tile*/, std::ptrdiff_t first, auto rows, unsigned visible,
                const TileFloats<V>* weights) {
                add_values<V, rows>(values, weights, visible, value_vectors_,
                                    outputs_ + (first * value_vectors_), totals_ + first);
            });
    }

    void finish_rows() {
        for_all_rows([&](const Row& row) {
            Floats total = totals_[row.index];
            if (node_.sinks != nullptr)
                total += exponential<V>(V::splat(node_.sink(row.head)) - maxima_[row.index]);
            const Floats inverse = V::splat(total[0] == 0 ? 0 : 1 / total[0]);
            Floats* output = outputs_ + (row.index * value_vectors_);
            for (int i = 0; i < value_vectors_; ++i) output[i] *= inverse;
            std::memcpy(node_.output(bundle_.first_query + row.query, row.head), output,
                        node_.v.ne[0] * sizeof(float));
        });
    }

    /// Goes through the tiles of `cache`, calling `prepare` for each row that sees one, and later `use`: for
    /// several rows at once if they see all of it. A cell's heads are adjacent, so they are the inner loop.
    template <typename Prepare, typename Use>
    void sweep(const ggml_tensor& cache, const Prepare& prepare, const Use& use) {
        const int group = node_.group();
        const int end_head = first_head_ + heads_;
        const auto size = static_cast<int>(cache.ne[0]);
        const std::size_t bytes = ggml_row_size(cache.type, size);
        const bool reads_in_place = cache.type == GGML_TYPE_F16 && size % V::kLanes == 0;
        TileFloats<V>* scores = scores_;
        for (const Tile& tile : bundle_.tiles) {
            const Offsets offsets = offsets_of(tile, cache);
            const Offsets next = offsets_of(&tile == &bundle_.tiles.back() ? tile : (&tile)[1], cache);
            for_rows(tile.viewers, first_head_, end_head,
                     [&](const Row& row) { prepare(row, scores[row.index]); });

            for (int kv_head = first_head_ / group; kv_head * group < end_head; ++kv_head) {
                const int begin = std::max(first_head_, kv_head * group);
                const int end = std::min(end_head, (kv_head + 1) * group);
                const int users = (end - begin) * std::popcount(tile.viewers);
                const auto* head = AttentionNode::at<const std::byte>(cache, 0, kv_head, 0);
                const StoredTile<V> stored{.head = head, .offsets = offsets.data()};
                const StoredTile<V> ahead{.head = head, .offsets = next.data()};

                // Each row fetches a few cells of the next tile: a burst would stall the arithmetic.
                const int share = divide_up(kTileCells, users);
                int fetched = 0;
                const auto use_all = [&](const auto& source) {
                    for_row_groups(tile, begin, end, [&](std::ptrdiff_t first, auto rows, unsigned visible) {
                        for (const int stop = std::min(fetched + (share * rows), kTileCells); fetched < stop;
                             ++fetched) {
                            ahead.prefetch(fetched, bytes);
                        }
                        use(source, tile, first, rows, visible, scores + first);
                    });
                };
                if (users <= kMostDirectUsers && reads_in_place) {
                    use_all(stored);
                } else {
                    converted_.convert(stored, cache.type, size);
                    use_all(converted_);
                }
            }
            scores += rows_;
        }
    }

    static Offsets offsets_of(const Tile& tile, const ggml_tensor& cache) {
        Offsets offsets;
        std::ranges::transform(tile.cells, offsets.begin(),
                               [&](std::int32_t cell) { return cell * cache.nb[1]; });
        return offsets;
    }

    const AttentionNode& node_;
    const AttentionPlan& plan_;
    const Bundle& bundle_;
    int first_head_;
    int heads_;
    std::ptrdiff_t rows_;
    int key_vectors_;
    int value_vectors_;
    // The scratch, in order.
    ConvertedTile<V> converted_;
    Floats* queries_;
    Floats* outputs_;
    Floats* totals_;
    Floats* maxima_;
    TileFloats<V>* scores_;  ///< By tile, then by row.
};

}  // namespace reame::kernels
