#pragma once

#include <ggml-backend-impl.h>

#include "kernels/api.h"

namespace reame::kernels {

/// The functions of a buffer type that holds matrices in the layout of our matmul, on huge pages.
[[nodiscard]] ggml_backend_buffer_type_i weight_buffer_interface();

/// What the calling thread wants done with the weights that it loads.
[[nodiscard]] Claim& current_claim();

}  // namespace reame::kernels
