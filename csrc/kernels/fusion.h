// Compiled into ggml-cpu.c ahead of its own text, as well as into the kernels.
//
// Before ggml runs a node, it tries to fuse it with those that follow. These macros leave ggml's definition
// of that attempt alone, under another name, and give the kernels their turn before every call of it.
#pragma once

struct ggml_cgraph;
struct ggml_compute_params;

#ifdef __cplusplus

/// Computes the node at `index` together with the next ones, and returns how many of those it took. With
/// none, it has computed nothing. Every thread of the graph calls it, and all get the same answer.
extern "C" int reame_fuse(const ggml_cgraph* graph, int index, const ggml_compute_params* params);

#else

int reame_fuse(const struct ggml_cgraph* graph, int index, const struct ggml_compute_params* params);

// The parameters of the definition begin with `const`, and the arguments of the call with `cgraph`.
#define ggml_cpu_try_fuse_ops(graph, index, params, plan) REAME_FUSE_##graph, index, params, plan)
#define REAME_FUSE_const reame_stock_fuse(const
#define REAME_FUSE_cgraph reame_fuse(cgraph, node_n, &params) ?: reame_stock_fuse(cgraph

#endif
