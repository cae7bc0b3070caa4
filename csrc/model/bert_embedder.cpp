#include "model/bert_embedder.h"

#include <ggml-cpp.h>
#include <ggml-cpu.h>
// A private header: llama.cpp has no public way to its tensors.
#include <llama-model.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "model/runtime.h"

namespace reame {
namespace {

using Operations = kernels::EncoderOperations;

// More than a layer has, counting its weights, and also more than the embeddings and inputs have.
constexpr std::size_t kTensorsPerLayer = 32;

// A thread takes texts of its own if it gets enough tokens to be worth reading all the weights for, and not
// so many more than the others that they would long wait for it.
constexpr int kFewestOwnTokens = 32;
constexpr double kMostImbalance = 1.25;

/// With room for a graph of so many tensors, but not for their data.
ggml_context_ptr context_for(std::size_t tensors) {
    const std::size_t bytes = (tensors * ggml_tensor_overhead()) + ggml_graph_overhead_custom(tensors, false);
    return ggml_context_ptr(ggml_init({.mem_size = bytes, .mem_buffer = nullptr, .no_alloc = true}));
}

ggml_cplan plan_for(const ggml_cgraph* graph, int threads, ggml_threadpool* pool) {
    static auto* const make_plan = cpu_backend_function<decltype(ggml_graph_plan)>("ggml_graph_plan");
    return make_plan(graph, threads, pool);
}

/// Only an abort callback could make it fail, and there is none.
void evaluate(ggml_cgraph* graph, ggml_cplan plan) {
    static auto* const compute = cpu_backend_function<decltype(ggml_graph_compute)>("ggml_graph_compute");
    compute(graph, &plan);
}

/// Builds the graph of one pass.
class Builder {
public:
    Builder(const llama_model& model, Tokens& tokens, std::vector<std::int32_t>& positions,
            std::vector<std::int32_t>& ends)
        : model_(model),
          size_(kTensorsPerLayer * (model.layers.size() + 1)),
          context_(context_for(size_)),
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

/// Some texts on their way through the model. Its buffers serve one batch after another.
class BertEmbedder::Pass {
public:
    /// Does all that can fail. With one thread it needs no pool.
    void prepare(const llama_model& bert, Texts texts, std::span<const int> layers, int threads,
                 ggml_threadpool* pool) {
        texts_ = std::move(texts);
        const Builder& builder = builder_.emplace(bert, texts_.tokens, texts_.positions, texts_.ends);
        outputs_ = {builder.embeddings()};
        for (const llama_layer& layer : std::span(bert.layers).first(layers.back())) {
            outputs_.push_back(builder.output_of(layer, outputs_.back()));
        }
        for (const int layer : layers) ggml_set_output(outputs_[layer]->view_src);
        graph_ = builder.graph_of(outputs_.back());
        // Left to itself, the allocator would keep the layout of a pass that wanted other layers.
        if (!ggml_gallocr_reserve(activations_.get(), graph_) ||
            !ggml_gallocr_alloc_graph(activations_.get(), graph_)) {
            throw std::runtime_error(take_llama_error("there is not enough memory for a batch"));
        }
        plan_ = plan_for(graph_, threads, pool);
        work_.resize(std::max(work_.size(), plan_.work_size));
        plan_.work_data = work_.data();
    }

    void run() const { evaluate(graph_, plan_); }

    [[nodiscard]] std::span<const float> output(int layer) const {
        const auto* first = static_cast<const float*>(outputs_[layer]->data);
        return {first, first + ggml_nelements(outputs_[layer])};
    }

private:
    Texts texts_;
    std::optional<Builder> builder_;
    std::vector<ggml_tensor*> outputs_;
    ggml_cgraph* graph_ = nullptr;
    ggml_cplan plan_{};
    ggml_gallocr_ptr activations_{ggml_gallocr_new(ggml_backend_cpu_buffer_type())};
    std::vector<std::uint8_t> work_;
};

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
      passes_(threads),
      outputs_(limits().layers) {}

BertEmbedder::~BertEmbedder() = default;

Embedder::LayerStates BertEmbedder::compute(const Texts& texts, std::span<const int> layers) {
    const llama_model& bert = *model().handle();
    std::vector<Texts> parts = divide(texts);
    const std::span passes = std::span(passes_).first(parts.size());
    if (parts.size() == 1) {
        passes[0].prepare(bert, std::move(parts[0]), layers, static_cast<int>(passes_.size()), pool());
        passes[0].run();
    } else {
        for (std::size_t i = 0; i < parts.size(); ++i)
            passes[i].prepare(bert, std::move(parts[i]), layers, 1, nullptr);
        run_side_by_side();
    }

    LayerStates states(layers.back());
    for (const int layer : layers) {
        std::vector<float>& joined = outputs_[layer - 1];
        joined.clear();
        for (const Pass& pass : passes)
            joined.insert(joined.end(), pass.output(layer).begin(), pass.output(layer).end());
        states[layer - 1] = joined;
    }
    return states;
}

std::vector<Embedder::Texts> BertEmbedder::divide(const Texts& texts) const {
    const std::ptrdiff_t count = std::ssize(passes_);
    const std::ptrdiff_t tokens = std::ssize(texts.tokens);
    std::vector<Texts> parts(count);
    int begin = 0;
    for (const int end : texts.ends) {
        Texts& part = parts[(begin + end) * count / (2 * tokens)];  // Where its middle lies.
        part.tokens.insert(part.tokens.end(), texts.tokens.begin() + begin, texts.tokens.begin() + end);
        part.positions.insert(part.positions.end(), texts.positions.begin() + begin,
                              texts.positions.begin() + end);
        part.ends.push_back(static_cast<int>(part.tokens.size()));
        begin = end;
    }
    const auto is_fair = [&](const Texts& part) {
        const std::ptrdiff_t own = std::ssize(part.tokens);
        return own >= kFewestOwnTokens &&
               static_cast<double>(own * count) <= kMostImbalance * static_cast<double>(tokens);
    };
    return std::ranges::all_of(parts, is_fair) ? parts : std::vector{texts};
}

/// The threads then meet once and not at every operation, and no activation moves between their caches.
void BertEmbedder::run_side_by_side() {
    constexpr std::size_t kNodes = 2;
    const ggml_context_ptr context = context_for(kNodes);
    const auto run_own = [](ggml_tensor* /*result*/, int thread, int /*threads*/, void* passes) {
        static_cast<const Pass*>(passes)[thread].run();
    };
    ggml_cgraph* graph = ggml_new_graph_custom(context.get(), kNodes, false);
    ggml_build_forward_expand(graph, ggml_custom_4d(context.get(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0,
                                                    run_own, GGML_N_TASKS_MAX, passes_.data()));
    evaluate(graph, plan_for(graph, static_cast<int>(passes_.size()), pool()));
}

}  // namespace reame
