#pragma once

#include <cstddef>

struct ggml_compute_params;
struct ggml_tensor;

namespace reame::kernels {

/// A matrix product of packed weights, and what is done to its sums while they are at hand.
/// All these nodes have one shape and one layout.
struct Product {
    const ggml_tensor* node;
    const ggml_tensor* result;
    /// A product of the same activations with weights of the same format. Its SiLU multiplies the sums.
    const ggml_tensor* gate = nullptr;
    const ggml_tensor* residual = nullptr;  ///< Added to the sums.
};

/// How much of the graph's work buffer a product needs.
[[nodiscard]] std::size_t work_size(const ggml_tensor& node, int threads);

/// Every thread of the graph calls it. The result may lie where the activations do.
void multiply(const ggml_compute_params& params, const Product& product);

}  // namespace reame::kernels
