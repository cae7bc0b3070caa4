#pragma once

#include <cstddef>
#include <cstdint>

struct ggml_compute_params;
struct ggml_tensor;

namespace reame::kernels {

/// The kernels of one weight format.
struct Matmul {
    std::size_t (*packed_size)(const ggml_tensor& weights);
    /// Fills `weights`, which must be zero, from the same matrices in ggml's layout.
    void (*pack)(ggml_tensor& weights, const void* source);
    std::size_t (*work_size)(const ggml_tensor& product, int threads);
    /// Every thread of the graph calls it.
    void (*multiply)(const ggml_compute_params& params, ggml_tensor& product);
    /// Gives the floats that ggml would of one row. Null for a format whose rows cannot be read.
    void (*read_row)(const ggml_tensor& weights, std::int64_t row, float* floats);
};

/// Null for a tensor that is not a matrix, or a stack of experts, in one of our formats.
[[nodiscard]] const Matmul* matmul_for(const ggml_tensor& weights);

}  // namespace reame::kernels
