#pragma once

struct ggml_tensor;

/// What the kernels compute, one number at a time and in double precision. Tests compare them with it.
namespace reame::kernels::reference {

/// A MUL_MAT node of contiguous matrices, with the weights in ggml's own layout.
void multiply(const ggml_tensor& product);

/// A FLASH_ATTN_EXT node.
void attend(const ggml_tensor& node);

}  // namespace reame::kernels::reference
