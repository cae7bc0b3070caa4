#include "model/bert_embedder.h"

#include <ggml-cpp.h>
#include <ggml-cpu.h>
// A private header: llama.cpp has no public way to its tensors.
#include <llama-model.h>

#include <algorithm>
#include <stdexcept>

#include "model/runtime.h"

namespace reame {
namespace {

using Operations = kernels::EncoderOperations;

// More than a layer has, counting its weights, and also more than the embeddings and inputs have.
constexpr std::size_t kTensorsPerLayer = 32;

/// Builds the graph of one pass.
class Builder {
public:
    Builder(const llama_model& model, Tokens& tokens, std::vector<std::int32_t>& positions,
            std::vector<std::int32_t>& ends)
        : model_(model),
          size_(kTensorsPerLayer * (model.layers.size() + 1)),
          context_(ggml_init(
              {.mem_size = (size_ * ggml_tensor_overhead()) + ggml_graph_overhead_custom(size_, false),
               .mem_buffer = nullptr,
               .no_alloc = true})),
          epsilon_value_(model.hparams.f_norm_eps),
          epsilon_(input(GGML_TYPE_F32, &epsilon_value_, 1)),
          tokens_(input(GGML_TYPE_I32, tokens.data(), std::ssize(tokens))),
          positions_(input(GGML_TYPE_I32, positions.data(), std::ssize(positions))),
          ends_(input(GGML_TYPE_I32, ends.data(), std::ssize(ends))) {}

    /// Every token has the first of the token types.
    [[nodiscard]] ggml_tensor* embeddings() const {
        return add_and_norm(ggml_get_rows(context(), model_.tok_embd, tokens_), model_.type_embd,
                            ggml_get_rows(context(), model_.pos_embd, positions_), model_.tok_norm,
                            model_.tok_norm_b);
    }

    [[nodiscard]] ggml_tensor* output_of(const llama_layer& layer, ggml_tensor* x) const {
        x = add_and_norm(multiply(layer.wo, attention(layer, x)), layer.wo_b, x, layer.attn_out_norm,
                         layer.attn_out_norm_b);
        ggml_tensor* hidden = in_place(operations().gelu, multiply(layer.ffn_up, x), {layer.ffn_up_b});
        return add_and_norm(multiply(layer.ffn_down, hidden), layer.ffn_down_b, x, layer.layer_out_norm,
                            layer.layer_out_norm_b);
    }

    [[nodiscard]] ggml_cgraph* graph_of(ggml_tensor* result) const {
        ggml_cgraph* graph = ggml_new_graph_custom(context(), size_, false);
        ggml_build_forward_expand(graph, result);
        return graph;
    }

private:
    [[nodiscard]] static const Operations& operations() { return *own_kernels()->encoder; }
    [[nodiscard]] ggml_context* context() const { return context_.get(); }

    [[nodiscard]] ggml_tensor* input(ggml_type type, void* data, std::int64_t count) const {
        ggml_tensor* tensor = ggml_new_tensor_1d(context(), type, count);
        tensor->data = data;
        return tensor;
    }

    [[nodiscard]] ggml_tensor* multiply(ggml_tensor* weights, ggml_tensor* x) const {
        return ggml_mul_mat(context(), weights, x);
    }

    [[nodiscard]] ggml_tensor* in_place(Operations::Operation operation, ggml_tensor* x,
                                        std::vector<ggml_tensor*> others) const {
        return ggml_custom_inplace(context(), x, others.data(), static_cast<int>(others.size()), operation,
                                   GGML_N_TASKS_MAX, nullptr);
    }

    [[nodiscard]] ggml_tensor* attention(const llama_layer& layer, ggml_tensor* x) const {
        const std::int64_t heads = model_.hparams.n_head();
        ggml_tensor* queries =
            ggml_reshape_3d(context(), multiply(layer.wq, x), x->ne[0] / heads, heads, x->ne[1]);
        ggml_tensor* mixed =
            in_place(operations().attend, queries,
                     {multiply(layer.wk, x), multiply(layer.wv, x), layer.wq_b, layer.wv_b, ends_});
        return ggml_reshape(context(), mixed, x);
    }

    [[nodiscard]] ggml_tensor* add_and_norm(ggml_tensor* x, ggml_tensor* bias, ggml_tensor* residual,
                                            ggml_tensor* weights, ggml_tensor* norm_bias) const {
        return in_place(operations().add_and_norm, x, {bias, residual, weights, norm_bias, epsilon_});
    }

    const llama_model& model_;
    std::size_t size_;
    ggml_context_ptr context_;
    float epsilon_value_;
    ggml_tensor* epsilon_;
    ggml_tensor* tokens_;
    ggml_tensor* positions_;
    ggml_tensor* ends_;
};

bool are_floats(std::initializer_list<const ggml_tensor*> tensors) {
    return std::ranges::all_of(tensors, [](const ggml_tensor* tensor) {
        return tensor != nullptr && tensor->type == GGML_TYPE_F32 &&
               tensor->ne[0] % Operations::kWidthStep == 0;
    });
}

bool is_plain(const llama_layer& layer) {
    return layer.wq != nullptr && ggml_are_same_shape(layer.wq, layer.wk) &&
           are_floats({layer.wq_b, layer.wv_b, layer.wo_b, layer.attn_out_norm, layer.attn_out_norm_b,
                       layer.ffn_up_b, layer.ffn_down_b, layer.layer_out_norm, layer.layer_out_norm_b});
}

}  // namespace

bool BertEmbedder::covers(const Model& model) {
    const llama_model& bert = *model.handle();
    const std::uint32_t head_size = bert.hparams.n_embd_head_k();
    return model.uses_own_kernels() && bert.arch == LLM_ARCH_BERT && head_size <= Operations::kMostHeadSize &&
           head_size * bert.hparams.n_head() == bert.hparams.n_embd &&
           are_floats({bert.type_embd, bert.tok_norm, bert.tok_norm_b}) &&
           std::ranges::all_of(bert.layers, is_plain);
}

BertEmbedder::BertEmbedder(const std::shared_ptr<const Model>& model, int most_tokens, int threads)
    : Embedder(model, most_tokens, threads, static_cast<int>(model->handle()->layers.size())),
      thread_count_(threads),
      activations_(ggml_gallocr_new(ggml_backend_cpu_buffer_type()), ggml_gallocr_free) {}

Embedder::LayerStates BertEmbedder::compute(Texts& texts, std::span<const int> layers) {
    const llama_model& bert = *model().handle();
    const Builder builder(bert, texts.tokens, texts.positions, texts.ends);
    std::vector<ggml_tensor*> outputs{builder.embeddings()};
    for (const llama_layer& layer : std::span(bert.layers).first(layers.back())) {
        outputs.push_back(builder.output_of(layer, outputs.back()));
    }
    for (const int layer : layers) ggml_set_output(outputs[layer]->view_src);
    evaluate(builder.graph_of(outputs.back()));

    LayerStates states(layers.back());
    for (const int layer : layers) {
        states[layer - 1] =
            std::span(static_cast<const float*>(outputs[layer]->data), ggml_nelements(outputs[layer]));
    }
    return states;
}

void BertEmbedder::evaluate(ggml_cgraph* graph) {
    static auto* const make_plan = cpu_backend_function<decltype(ggml_graph_plan)>("ggml_graph_plan");
    static auto* const run_plan = cpu_backend_function<decltype(ggml_graph_compute)>("ggml_graph_compute");
    // Left to itself, the allocator would keep the layout of a pass that wanted other layers.
    if (!ggml_gallocr_reserve(activations_.get(), graph) ||
        !ggml_gallocr_alloc_graph(activations_.get(), graph)) {
        throw std::runtime_error(take_llama_error("there is not enough memory for a batch"));
    }
    ggml_cplan plan = make_plan(graph, thread_count_, pool());
    work_.resize(std::max(work_.size(), plan.work_size));
    plan.work_data = work_.data();
    if (run_plan(graph, &plan) != GGML_STATUS_SUCCESS)
        throw std::runtime_error("the model could not run a batch");
}

}  // namespace reame
