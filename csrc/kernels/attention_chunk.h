#pragma once

#include <algorithm>
#include <cfloat>
#include <cstring>
#include <numbers>
#include <span>
#include <vector>

#include "kernels/attention_tile.h"
#include "kernels/exponential.h"

namespace reame::kernels {

/// Attention for one bundle and a range of heads, on one thread. A row is one query under one head.
///
/// It goes through each half's tiles once, with a running softmax. Scores are logarithms to the base of two.
/// A tile's positions are fixed, and a hidden cell has a weight of zero, so a row has the same bits in any
/// company.
template <typename V>
class AttentionChunk {
    using Floats = V::Floats;
    using Ints = V::Ints;
    using W = Words<V>;
    using Converted = ConvertedTile<V>;
    static constexpr int kParts = Converted::kParts;

public:
    /// Everything that allocates.
    void reserve(const AttentionNode& node, std::size_t rows) {
        keys_.reserve(node.k);
        values_.reserve(node.v);
        query_vectors_ = divide_up(Converted::vectors_of(node.k), W::kValues);
        output_vectors_ = Converted::vectors_of(node.v);
        query_.assign(query_vectors_ * W::kValues, Floats{});
        queries_.resize(std::max(queries_.size(), rows * query_vectors_));
        outputs_.resize(std::max(outputs_.size(), rows * kHalves * output_vectors_));
        for (std::vector<Row>& half : rows_) half.resize(std::max(half.size(), rows));
    }

    void begin(const AttentionNode& node, const Bundle& bundle, int first_head, int end_head) {
        node_ = &node;
        bundle_ = &bundle;
        first_head_ = first_head;
        end_head_ = end_head;
        for (int query = 0; query < bundle.queries; ++query) {
            for (int head = first_head; head < end_head; ++head) begin_row(query, head);
        }
    }

    void add_half(int half) {
        const AttentionNode& node = *node_;
        const int group = node.group();
        const int first_shared = first_head_ / group;
        const int end_shared = divide_up(end_head_, group);
        const std::vector<Tile>& tiles = bundle_->tiles[half];
        for (const Tile& tile : tiles) {
            const Tile& next = &tile == &tiles.back() ? tile : (&tile)[1];
            CellPrefetcher next_keys(node.k, next, first_shared, end_shared - first_shared);
            CellPrefetcher next_values(node.v, next, first_shared, end_shared - first_shared);
            for (int shared = first_shared; shared < end_shared; ++shared) {
                keys_.convert_keys(node.k, shared, tile, next_keys);
                values_.convert_values(node.v, shared, tile, next_values);
                const int end = std::min(end_head_, (shared + 1) * group);
                for (int head = std::max(first_head_, shared * group); head < end; ++head) {
                    for (const Viewer& viewer : tile.viewers) {
                        work_[waiting_].row = &rows_[half][row_of(viewer.query, head)];
                        work_[waiting_].visible = viewer.visible;
                        if (++waiting_ == kStageRows) add_tile(tile);
                    }
                }
                add_tile(tile);
            }
        }
    }

    /// Writes the results, from this chunk's first half and the second half of `other`, which may be itself.
    REAME_KERNEL void finish(const AttentionChunk& other) {
        for (int row = 0; row < row_of(0, end_head_); ++row) finish_row(rows_[0][row], other.rows_[1][row]);
    }

private:
    static constexpr float kLog2E = std::numbers::log2e_v<float>;
    /// Rows go through each stage of a tile together. One row alone would wait for its own results.
    static constexpr int kStageRows = 16;

    struct Row {
        Floats totals;  ///< Of its weights, lane by lane.
        const Ints* words;
        Floats* output;
        float scale;      ///< Turns its products with keys into scores.
        float reference;  ///< The score whose weight is one.
        int query;        ///< Within the bundle.
        int head;
    };

    /// A row's way through the tile at hand.
    struct Work {
        TileFloats<V> scores;  ///< Later its weights.
        std::array<Ints, kParts / W::kValues> words;
        Floats sums;  ///< Of those weights, and later the step of their words.
        Row* row;
        Seats visible;
    };

    [[nodiscard]] int row_of(int query, int head) const {
        return ((head - first_head_) * bundle_->queries) + query;
    }

    REAME_KERNEL void begin_row(int query, int head) {
        const std::ptrdiff_t index = row_of(query, head);
        std::memcpy(query_.data(), node_->query(bundle_->first_query + query, head),
                    node_->k.ne[0] * sizeof(float));
        Floats sums{};
        Floats maxima{};
        for (const Floats& values : query_) {
            sums += V::abs(values);
            maxima = V::max(maxima, V::abs(values));
        }
        const auto scale = W::query_scale(V::largest(maxima), V::sum(sums));
        Ints* words = &queries_[index * query_vectors_];
        for (std::ptrdiff_t vector = 0; vector < query_vectors_; ++vector)
            words[vector] =
                W::of([&](int i) { return W::stretched(query_[(vector * W::kValues) + i], scale.stretch); });

        for (int half = 0; half < kHalves; ++half) {
            Floats* output =
                &outputs_[((std::ptrdiff_t{half} * row_of(0, end_head_)) + index) * output_vectors_];
            std::fill_n(output, output_vectors_, Floats{});
            rows_[half][index] = {.totals = Floats{},
                                  .words = words,
                                  .output = output,
                                  .scale = node_->scale * kLog2E * scale.step[0],
                                  .reference = half == 0 ? node_->sink(head) * kLog2E : -INFINITY,
                                  .query = query,
                                  .head = head};
        }
        if (node_->sinks != nullptr) rows_[0][index].totals[0] = 1;
    }

    void finish_row(const Row& row, const Row& second) const {
        // A half that saw nothing has no reference.
        const float reference = std::max({row.reference, second.reference, -FLT_MAX});
        Floats share = softmax_weight<V>(V::splat(row.reference - reference));
        Floats second_share = softmax_weight<V>(V::splat(second.reference - reference));
        const float total = V::sum(V::fma(row.totals, share, second.totals * second_share));
        const Floats inverse = V::splat(total == 0 ? 0 : 1 / total);
        share *= inverse;
        second_share *= inverse;
        for (int i = 0; i < output_vectors_; ++i)
            row.output[i] = V::fma(row.output[i], share, second.output[i] * second_share);
        std::memcpy(node_->output(bundle_->first_query + row.query, row.head), row.output,
                    node_->v.ne[0] * sizeof(float));
    }

    /// Adds the tile to the rows that are waiting.
    [[gnu::noinline]] REAME_KERNEL void add_tile(const Tile& tile) {
        const std::span<Work> all = std::span(work_).first(std::exchange(waiting_, 0));
        for_groups(all, [&](Work* first, auto rows) { score<rows>(first); });
        if (node_->softcap != 0 || !bundle_->bias.empty()) {
            for (Work& work : all) adjust(work, tile);
        }
        for (Work& work : all) {
            hide(work.scores, work.visible, -INFINITY);
            raise_reference(work);
        }
        for (Work& work : all) weigh(work);
        for (Work& work : all) round_weights(work);
        for_groups(all, [&](Work* first, auto rows) { gather<rows>(first); });
    }

    template <typename Body>
    static void for_groups(std::span<Work> all, const Body& body) {
        for (int first = 0; first < std::ssize(all); first += W::kTileRows) {
            with_constant<W::kTileRows>(std::min(W::kTileRows, static_cast<int>(all.size()) - first),
                                        [&](auto rows) { body(&all[first], rows); });
        }
    }

    template <int Rows>
    static Seats seen_by(const Work* work) {
        Seats seen = 0;
        unroll<Rows>([&](auto i) { seen |= work[i].visible; });
        return seen;
    }

    template <int Rows>
    [[gnu::noinline]] REAME_KERNEL void score(Work* work) const {
        constexpr int kSlabSeats = W::kTileVectors * V::kLanes;
        std::array<const Ints*, Rows> queries;
        unroll<Rows>([&](auto i) { queries[i] = work[i].row->words; });
        const Seats seen = seen_by<Rows>(work);
        for (int part = 0; part < kParts; part += W::kTileVectors) {
            if ((seen >> (part * V::kLanes) << (kTileSeats - kSlabSeats)) == 0) continue;
            const auto dots = W::template multiply<Rows, W::kTileVectors>(
                queries, keys_.words() + part, kParts, 0, query_vectors_ * V::kLanes);
            unroll<Rows>([&](auto i) {
                const Floats scale = V::splat(work[i].row->scale);
                unroll<W::kTileVectors>([&](auto j) {
                    work[i].scores[part + j] =
                        (W::kRounded ? dots[i][j] * keys_.step(part + j) : dots[i][j]) * scale;
                });
            });
        }
    }

    [[gnu::noinline]] void adjust(Work& work, const Tile& tile) const {
        if (node_->softcap != 0) {
            const Floats cap = V::splat(node_->softcap * kLog2E);
            for (Floats& part : work.scores) part = cap * hyperbolic_tangent<V>(part / cap);
        }
        if (bundle_->bias.empty()) return;
        const Half* by_cell = &bundle_->bias[static_cast<std::size_t>(work.row->query) * node_->cells()];
        std::array<Half, kTileSeats> bias{};
        std::ranges::transform(tile.cells, bias.begin(), [&](std::int32_t cell) { return by_cell[cell]; });
        const Floats slope = V::splat(node_->slope(work.row->head) * kLog2E);
        unroll<kParts>([&](auto i) { work.scores[i] += slope * V::load(&bias[i * V::kLanes]); });
    }

    static void hide(TileFloats<V>& floats, Seats visible, float with) {
        if (visible == kAllSeats) return;
        unroll<kParts>([&](auto i) {
            floats[i] =
                V::select(static_cast<unsigned>(visible >> (i * V::kLanes)), floats[i], V::splat(with));
        });
    }

    /// Floats have room for weights far above one, so few tiles need a higher reference.
    void raise_reference(const Work& work) const {
        constexpr float kHeadroom = 24;
        Floats maxima = work.scores[0];
        for (const Floats& part : work.scores) maxima = V::max(maxima, part);
        const float largest = V::largest(maxima);
        Row& row = *work.row;
        if (largest <= row.reference + kHeadroom) return;
        const Floats fading = softmax_weight<V>(V::splat(std::exchange(row.reference, largest) - largest));
        row.totals *= fading;
        for (Floats& part : std::span(row.output, output_vectors_)) part *= fading;
    }

    void weigh(Work& work) const {
        const Floats reference = V::splat(work.row->reference);
        TileFloats<V> weights;
        unroll<kParts>([&](auto i) { weights[i] = softmax_weight<V>(work.scores[i] - reference); });
        hide(weights, work.visible, 0);
        work.row->totals += sum_of(weights);
        unroll<kParts>([&](auto i) { weights[i] *= values_.step(i); });
        hide(weights, work.visible, 0);
        if constexpr (W::kRounded) work.sums = sum_of(weights);
        unroll<kParts>([&](auto i) { work.scores[i] = weights[i]; });
    }

    static Floats sum_of(const TileFloats<V>& parts) {
        Floats sum = parts[0];
        unroll<kParts - 1>([&](auto i) { sum += parts[i + 1]; });
        return sum;
    }

    static void round_weights(Work& work) {
        const auto scale = W::weights_scale(V::splat(V::sum(work.sums)));
        work.sums = scale.step;
        unroll<kParts / W::kValues>([&](auto span) {
            work.words[span] = W::of(
                [&](int i) { return W::stretched(work.scores[(span * W::kValues) + i], scale.stretch); });
        });
    }

    template <int Rows>
    [[gnu::noinline]] REAME_KERNEL void gather(const Work* work) const {
        std::array<const Ints*, Rows> weights;
        unroll<Rows>([&](auto i) { weights[i] = work[i].words.data(); });
        const Seats seen = seen_by<Rows>(work);
        const int begin = Converted::first_span(seen) * V::kLanes;
        const int end = Converted::end_span(seen) * V::kLanes;
        for (int first = 0; first < output_vectors_; first += W::kTileVectors) {
            with_constant<W::kTileVectors>(
                std::min(W::kTileVectors, output_vectors_ - first), [&](auto count) {
                    const auto sums = W::template multiply<Rows, count>(weights, values_.words() + first,
                                                                        output_vectors_, begin, end);
                    unroll<Rows>([&](auto i) {
                        Floats* output = work[i].row->output + first;
                        const Floats step = work[i].sums;
                        unroll<count>([&](auto j) { output[j] = V::fma(sums[i][j], step, output[j]); });
                    });
                });
        }
    }

    std::array<Work, kStageRows> work_{};
    Converted keys_;
    Converted values_;
    std::array<std::vector<Row>, kHalves> rows_;
    std::vector<Ints> queries_;
    std::vector<Floats> outputs_;
    std::vector<Floats> query_;  ///< The one that is being rounded, padded with zeros.
    const AttentionNode* node_ = nullptr;
    const Bundle* bundle_ = nullptr;
    int first_head_ = 0;
    int end_head_ = 0;
    int query_vectors_ = 0;
    int output_vectors_ = 0;
    int waiting_ = 0;
};

}  // namespace reame::kernels
