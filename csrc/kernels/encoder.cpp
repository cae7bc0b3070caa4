#include "kernels/encoder.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml.h>

#include <algorithm>
#include <cmath>

#include "kernels/exponential.h"
#include "kernels/unroll.h"

namespace reame::kernels {
namespace {

using Floats = Isa::Floats;
using Index = std::int64_t;

constexpr Index kLanes = Isa::kLanes;
static_assert(EncoderOperations::kWidthStep % kLanes == 0);

float* floats_of(const ggml_tensor* tensor) { return static_cast<float*>(tensor->data); }

/// Calls `body(offset)` for a thread's rows, which are those that it has multiplied and has in its cache.
template <typename Body>
void for_rows(const ggml_tensor& rows, Index thread, Index threads, const Body& body) {
    const Index count = rows.ne[1];
    for (Index row = count * thread / threads; row < count * (thread + 1) / threads; ++row)
        body(row * rows.ne[0]);
}

/// With the error function, as BERT was trained: Abramowitz and Stegun's 7.1.26, good to 7 places.
Floats gelu(Floats x) {
    const Floats size = Isa::abs(x);
    const Floats one = Isa::splat(1);
    const Floats t = one / Isa::fma(size, Isa::splat(0.3275911F / std::numbers::sqrt2_v<float>), one);
    Floats series = Isa::splat(1.061405429F / 2);
    for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
        series = Isa::fma(series, t, Isa::splat(term / 2));
    }
    const Floats tail = series * t * exponential<Isa>(x * x * Isa::splat(-0.5F));
    return Isa::fma(-size, tail, Isa::max(Floats{}, x));
}

REAME_KERNEL void add_and_gelu(ggml_tensor* result, int thread, int threads, void* /*unused*/) {
    const Index width = result->ne[0];
    const float* bias = floats_of(result->src[1]);
    for_rows(*result, thread, threads, [&](Index offset) {
        float* row = floats_of(result) + offset;
        for (Index i = 0; i < width; i += kLanes)
            Isa::store(row + i, gelu(Isa::load(row + i) + Isa::load(bias + i)));
    });
}

/// The mean of `term(i)` over a row, in every lane.
template <typename Term>
Floats mean_of(Index width, const Term& term) {
    Floats sums{};
    for (Index i = 0; i < width; i += kLanes) sums += term(i);
    float sum = 0;
    for (int lane = 0; lane < kLanes; ++lane) sum += sums[lane];
    return Isa::splat(sum / static_cast<float>(width));
}

REAME_KERNEL void add_and_norm(ggml_tensor* result, int thread, int threads, void* /*unused*/) {
    const Index width = result->ne[0];
    const auto source = [&](int index) -> const float* { return floats_of(result->src[index]); };
    const float* bias = source(1);
    const float* weights = source(3);
    const float* norm_bias = source(4);
    const float epsilon = *source(5);
    for_rows(*result, thread, threads, [&](Index offset) {
        const float* input = source(0) + offset;
        const float* residual = source(2) + offset;
        float* row = floats_of(result) + offset;
        const Floats mean = mean_of(width, [&](Index i) {
            const Floats sum = Isa::load(input + i) + Isa::load(bias + i) + Isa::load(residual + i);
            Isa::store(row + i, sum);
            return sum;
        });
        const auto centred = [&](Index i) { return Isa::load(row + i) - mean; };
        const Floats variance = mean_of(width, [&](Index i) { return centred(i) * centred(i); });
        const Floats scale = Isa::splat(1 / std::sqrt(variance[0] + epsilon));
        for (Index i = 0; i < width; i += kLanes) {
            Isa::store(row + i,
                       Isa::fma(centred(i) * scale, Isa::load(weights + i), Isa::load(norm_bias + i)));
        }
    });
}

/// Attention for a few queries of one text, under one head. Each query has a lane, so no sum crosses lanes.
class QueryBlock {
public:
    QueryBlock(const ggml_tensor& node, Index head, Index first, Index count)
        : node_(node),
          size_(node.ne[0]),
          width_(size_ * node.ne[1]),
          column_(head * size_),
          first_(first),
          count_(count) {
        std::fill_n(queries_.begin(), size_, Floats{});
        std::fill_n(outputs_.begin(), size_, Floats{});
        for (Index lane = 0; lane < count_; ++lane) {
            const float* query = head_of(node_.src[0], first_ + lane);
            for (Index i = 0; i < size_; ++i) queries_[i][lane] = query[i];
        }
        const float* bias = head_of(node_.src[3], 0);
        const Floats scale = Isa::splat(1 / std::sqrt(static_cast<float>(size_)));
        for (Index i = 0; i < size_; ++i) queries_[i] = (queries_[i] + Isa::splat(bias[i])) * scale;
    }

    /// Writes the results, given the rows of the text.
    void attend(Index begin, Index end) {
        for (Index key = begin; key < end; key += kKeys) {
            with_constant<kKeys>(static_cast<int>(std::min<Index>(kKeys, end - key)),
                                 [&](auto keys) { add<keys>(key); });
        }
        const float* bias = head_of(node_.src[4], 0);
        const Floats inverse = Isa::splat(1) / total_;
        for (Index i = 0; i < size_; ++i) outputs_[i] = Isa::fma(outputs_[i], inverse, Isa::splat(bias[i]));
        for (Index lane = 0; lane < count_; ++lane) {
            float* output = head_of(&node_, first_ + lane);
            for (Index i = 0; i < size_; ++i) output[i] = outputs_[i][lane];
        }
    }

private:
    static constexpr int kKeys = 8;  // As many sums as hide the latency of two multipliers.

    [[nodiscard]] float* head_of(const ggml_tensor* tensor, Index row) const {
        return floats_of(tensor) + (row * width_) + column_;
    }

    /// A softmax with a running maximum, which needs no room for the scores of a whole text.
    template <int Keys>
    void add(Index first_key) {
        const float* keys = head_of(node_.src[1], first_key);
        const float* values = head_of(node_.src[2], first_key);
        std::array<Floats, Keys> scores{};
        for (Index i = 0; i < size_; ++i) {
            unroll<Keys>([&](auto key) {
                scores[key] = Isa::fma(queries_[i], Isa::splat(keys[(key * width_) + i]), scores[key]);
            });
        }
        const Floats before = maximum_;
        unroll<Keys>([&](auto key) { maximum_ = Isa::max(maximum_, scores[key]); });
        const Floats fading = exponential<Isa>(before - maximum_);
        total_ *= fading;
        unroll<Keys>([&](auto key) { total_ += scores[key] = exponential<Isa>(scores[key] - maximum_); });
        for (Index i = 0; i < size_; ++i) {
            Floats sum = outputs_[i] * fading;
            unroll<Keys>(
                [&](auto key) { sum = Isa::fma(scores[key], Isa::splat(values[(key * width_) + i]), sum); });
            outputs_[i] = sum;
        }
    }

    std::array<Floats, EncoderOperations::kMostHeadSize> queries_;  ///< By dimension, as are the outputs.
    std::array<Floats, EncoderOperations::kMostHeadSize> outputs_;
    Floats maximum_ = Isa::splat(-INFINITY);
    Floats total_{};
    const ggml_tensor& node_;
    Index size_;
    Index width_;
    Index column_;
    Index first_;
    Index count_;
};

/// A text meets only its own keys, so the cost of a batch is the sum of its texts' costs.
REAME_KERNEL void attend_within_texts(ggml_tensor* result, int thread, int threads, void* /*unused*/) {
    const Index heads = result->ne[1];
    const Index rows = result->ne[2];
    const ggml_tensor& ends = *result->src[5];
    Index begin = 0;
    for (const Index end : std::span(static_cast<const std::int32_t*>(ends.data), ends.ne[0])) {
        for (Index first = begin; first < end; first += kLanes) {
            const Index count = std::min(kLanes, end - first);
            for (Index head = 0; head < heads; ++head) {
                const Index done = (first * heads) + (head * count);
                if (done * threads / (rows * heads) == thread)
                    QueryBlock(*result, head, first, count).attend(begin, end);
            }
        }
        begin = end;
    }
}

}  // namespace

const EncoderOperations kEncoderOperations{
    .attend = attend_within_texts, .gelu = add_and_gelu, .add_and_norm = add_and_norm};

}  // namespace reame::kernels

#endif
