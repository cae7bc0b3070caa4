#pragma once

#include "kernels/api.h"

struct ggml_compute_params;

namespace reame::kernels {

void attach_attention(const ggml_threadpool* pool, const CellPositions* positions);
void detach_attention(const ggml_threadpool* pool);
[[nodiscard]] bool has_own_attention(const ggml_threadpool* pool);

/// Says that the calling thread is about to run a graph, whose masks may differ from the last one's.
void announce_graph();

/// Computes a FLASH_ATTN_EXT node. Every thread of the graph calls it, and all get the same answer:
/// false leaves the node to ggml.
[[nodiscard]] bool attend(const ggml_compute_params& params, const ggml_tensor& node);

}  // namespace reame::kernels
