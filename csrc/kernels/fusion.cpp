#include "kernels/fusion.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml-cpu-impl.h>
#include <ggml-impl.h>

#include <cmath>

#include "kernels/attention.h"
#include "kernels/product.h"
#include "kernels/routing.h"
#include "kernels/weight_buffer.h"

// Whether a gate or a norm is fused must not depend on the size of a batch, for its bits differ from ggml's.

namespace reame::kernels {
namespace {

bool is_laid_out_as(const ggml_tensor& tensor, const ggml_tensor& node) {
    return tensor.type == GGML_TYPE_F32 && ggml_are_same_shape(&tensor, &node) &&
           ggml_are_same_stride(&tensor, &node);
}

/// Whether the next node is an `op`, and the only one to read this one.
bool feeds(const ggml_cgraph& graph, int index, ggml_op op) {
    const std::array ops{graph.nodes[index]->op, op};
    return ggml_can_fuse(&graph, index, ops.data(), ops.size()) &&
           is_laid_out_as(*graph.nodes[index + 1], *graph.nodes[index]);
}

const ggml_tensor& other_source(const ggml_tensor& reader, const ggml_tensor& source) {
    return *reader.src[reader.src[0] == &source ? 1 : 0];
}

/// Two products and their SwiGLU. The activations are rounded once, and neither product is stored.
int fuse_gate(const ggml_cgraph& graph, int index, const ggml_compute_params& params) {
    if (index + 2 >= graph.n_nodes || !feeds(graph, index + 1, GGML_OP_GLU)) return 0;
    const ggml_tensor& first = *graph.nodes[index];
    const ggml_tensor& second = *graph.nodes[index + 1];
    const ggml_tensor& glu = *graph.nodes[index + 2];
    const bool are_twins = is_packed_product(second) && first.op == second.op &&
                           is_laid_out_as(first, second) && first.src[0]->type == second.src[0]->type &&
                           ggml_are_same_shape(first.src[0], second.src[0]) &&
                           first.src[1] == second.src[1] && first.src[2] == second.src[2];
    if (!are_twins || ggml_get_glu_op(&glu) != GGML_GLU_OP_SWIGLU || glu.src[1] == nullptr ||
        &other_source(glu, second) != &first || !ggml_node_has_n_uses(&graph, index, 1)) {
        return 0;
    }
    multiply(params, {.node = glu.src[1], .result = &glu, .gate = glu.src[0]});
    return 2;
}

int fuse_residual(const ggml_cgraph& graph, int index, const ggml_compute_params& params) {
    if (!feeds(graph, index, GGML_OP_ADD)) return 0;
    const ggml_tensor& node = *graph.nodes[index];
    const ggml_tensor& sum = *graph.nodes[index + 1];
    const ggml_tensor& residual = other_source(sum, node);
    if (!is_laid_out_as(residual, node)) return 0;
    multiply(params, {.node = &node, .result = &sum, .residual = &residual});
    return 1;
}

/// An RMS norm and its weights. ggml sums the squares one by one. A thread takes the rows that it will round.
int fuse_norm(const ggml_cgraph& graph, int index, const ggml_compute_params& params) {
    constexpr Index kStep = Index{2} * Isa::kLanes;
    if (!feeds(graph, index, GGML_OP_MUL)) return 0;
    const ggml_tensor& norm = *graph.nodes[index];
    const ggml_tensor& result = *graph.nodes[index + 1];
    const ggml_tensor& weights = other_source(result, norm);
    const Index width = norm.ne[0];
    const auto has_floats = [](const ggml_tensor& tensor) {
        return tensor.type == GGML_TYPE_F32 && tensor.nb[0] == sizeof(float);
    };
    if (!has_floats(*norm.src[0]) || !has_floats(weights) || weights.op != GGML_OP_NONE ||
        ggml_nelements(&weights) != width || weights.ne[0] != width || width % kStep != 0 ||
        !has_own_attention(params.threadpool)) {
        return 0;
    }
    const auto* scales = static_cast<const float*>(weights.data);
    const float epsilon = ggml_get_op_params_f32(&norm, 0);
    const Index rows = ggml_nrows(&norm);
    for (Index row = rows * params.ith / params.nth; row < rows * (params.ith + 1) / params.nth; ++row) {
        const float* from = row_of(*norm.src[0], row);
        float* to = row_of(result, row);
        std::array<Isa::Floats, 2> squares{};
        for (Index i = 0; i < width; i += kStep) {
            unroll<2>([&](auto half) {
                const auto values = Isa::load(from + i + (half * Isa::kLanes));
                squares[half] = Isa::fma(values, values, squares[half]);
            });
        }
        const float mean = Isa::sum(squares[0] + squares[1]) / static_cast<float>(width);
        const auto inverse = Isa::splat(1 / std::sqrt(mean + epsilon));
        for (Index i = 0; i < width; i += Isa::kLanes)
            Isa::store(to + i, Isa::load(from + i) * inverse * Isa::load(scales + i));
    }
    return 1;
}

}  // namespace
}  // namespace reame::kernels

int reame_fuse(const ggml_cgraph* graph, int index, const ggml_compute_params* params) {
    using namespace reame::kernels;
    const ggml_tensor& node = *graph->nodes[index];
    if (node.op == GGML_OP_RMS_NORM) return fuse_norm(*graph, index, *params);
    if (!is_packed_product(node) || ggml_is_empty(&node)) return 0;
    const int fused = fuse_gate(*graph, index, *params);
    return fused != 0 ? fused : fuse_residual(*graph, index, *params);
}

#else

int reame_fuse(const ggml_cgraph* /*graph*/, int /*index*/, const ggml_compute_params* /*params*/) {
    return 0;
}

#endif
