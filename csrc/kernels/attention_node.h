#pragma once

#include <ggml.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace reame::kernels {

/// A FLASH_ATTN_EXT node, by name. Its queries are counted across ggml's slices of the batch.
struct AttentionNode {
    explicit AttentionNode(const ggml_tensor& node)
        : result(node),
          q(*node.src[0]),
          k(*node.src[1]),
          v(*node.src[2]),
          mask(node.src[3]),
          sinks(node.src[4]),
          cell_lists(node.src[5]),
          scale(std::bit_cast<float>(node.op_params[0])),
          max_bias(std::bit_cast<float>(node.op_params[1])),
          softcap(std::bit_cast<float>(node.op_params[2])) {}

    const ggml_tensor& result;
    const ggml_tensor& q;
    const ggml_tensor& k;
    const ggml_tensor& v;
    const ggml_tensor* mask;        ///< Added to the scores; minus infinity hides a column.
    const ggml_tensor* sinks;       ///< For each head, the score of one more cell, whose value is zero.
    const ggml_tensor* cell_lists;  ///< For each slice, the cell of each column, or -1.
    float scale;
    float max_bias;
    float softcap;

    [[nodiscard]] int queries() const { return static_cast<int>(q.ne[1] * q.ne[3]); }
    [[nodiscard]] int heads() const { return static_cast<int>(q.ne[2]); }
    /// How many heads share one head of keys and values.
    [[nodiscard]] int group() const { return static_cast<int>(q.ne[2] / k.ne[2]); }
    [[nodiscard]] int cells() const { return static_cast<int>(k.ne[1]); }
    [[nodiscard]] int columns() const {
        return cell_lists != nullptr ? static_cast<int>(cell_lists->ne[0]) : cells();
    }

    [[nodiscard]] const float* query(int index, int head) const {
        return at<float>(q, index % q.ne[1], head, index / q.ne[1]);
    }
    [[nodiscard]] float* output(int index, int head) const {
        return at<float>(result, head, index % q.ne[1], index / q.ne[1]);
    }
    /// These two are null when the node has no such tensor.
    [[nodiscard]] const std::uint16_t* mask_of(int index) const {
        return mask != nullptr ? at<std::uint16_t>(*mask, index % q.ne[1], 0, index / q.ne[1] % mask->ne[3])
                               : nullptr;
    }
    [[nodiscard]] const std::int32_t* cells_of(int index) const {
        return cell_lists != nullptr ? at<std::int32_t>(*cell_lists, index / q.ne[1], 0, 0) : nullptr;
    }

    [[nodiscard]] float sink(int head) const {
        return sinks != nullptr ? static_cast<const float*>(sinks->data)[head] : -INFINITY;
    }
    /// ALiBi's factor on the mask.
    [[nodiscard]] float slope(int head) const {
        if (max_bias <= 0) return 1;
        const auto whole = static_cast<int>(std::bit_floor(static_cast<unsigned>(heads())));
        const int halves = head < whole ? 2 * (head + 1) : (2 * (head - whole)) + 1;
        return std::exp2(-max_bias * static_cast<float>(halves) / static_cast<float>(2 * whole));
    }

    template <typename T>
    static T* at(const ggml_tensor& tensor, std::int64_t i1, std::int64_t i2, std::int64_t i3) {
        return reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data) + (i1 * tensor.nb[1]) +
                                    (i2 * tensor.nb[2]) + (i3 * tensor.nb[3]));
    }
};

}  // namespace reame::kernels
