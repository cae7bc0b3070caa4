#pragma once

#include <ggml-backend-impl.h>

#include "kernels/api.h"

namespace reame::kernels {

/// The functions of a buffer type that holds matrices in the layout of our matmul.
[[nodiscard]] ggml_backend_buffer_type_i weight_buffer_interface();

/// Of a tensor in such a buffer.
[[nodiscard]] inline bool is_packed(const ggml_tensor& weights) { return weights.extra != nullptr; }
/// Of any node of a running graph. Weights that our products cannot take have been given back by then.
[[nodiscard]] bool is_packed_product(const ggml_tensor& node);
/// Returns a packed matrix of floats to ggml's layout, for good.
void give_back(ggml_tensor& weights);

/// What the calling thread wants done with the weights that it loads.
[[nodiscard]] Claim& current_claim();

}  // namespace reame::kernels
