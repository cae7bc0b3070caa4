#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

struct ggml_tensor;

namespace reame::kernels {

using Index = std::int64_t;

/// One panel of a matrix, and the band of tokens that it is multiplied by.
struct PanelWork {
    const std::byte* weights;
    const std::byte* inputs;  ///< By block, then by token. A tile of blocks more may be read, and is ignored.
    Index blocks;
    /// Where each token's results and residuals lie, from these two, so that they can be fetched meanwhile.
    std::span<const Index> offsets;
    const float* results;
    const float* residuals;  ///< May be null.
};

/// The kernels of one weight format.
struct Matmul {
    Index block_columns;
    std::size_t packed_bytes;  ///< Of one block of a panel.
    std::size_t input_bytes;   ///< Of one block of a token's activations.

    /// Fills `weights`, which must be zero, from the same matrices in ggml's layout.
    void (*pack)(ggml_tensor& weights, const void* source);
    /// Writes a token's blocks `stride` blocks apart, and returns the factor that its sums still need.
    float (*quantize)(const float* row, Index columns, std::byte* inputs, Index stride);
    /// Writes a panel of floats for each token, and perhaps more up to a whole tile of tokens.
    void (*multiply)(const PanelWork& work, void* sums);
    /// Gives the floats that ggml would of one row. Null for a format whose rows cannot be read.
    void (*read_row)(const ggml_tensor& weights, Index row, float* floats);
};

/// Null for a tensor that is not a matrix, or a stack of experts, in one of our formats.
[[nodiscard]] const Matmul* matmul_for(const ggml_tensor& weights);

}  // namespace reame::kernels
