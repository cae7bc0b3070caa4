#include "model/footprint.h"

// A private header: llama.cpp has no public way to the sizes of each layer.
#include <llama-cpp.h>
#include <llama-model.h>

#include <string_view>

#include "model/kernel_hook.h"
#include "model/mtp_weights.h"
#include "model/runtime.h"
#include "model/weights.h"

namespace reame {
namespace {

constexpr int kQuantBlock = 32;

void add_weights(const llama_model& model, Footprint& footprint) {
    for (const auto& [name, tensor] : model.tensors_by_name) {
        auto bytes = static_cast<std::int64_t>(ggml_nbytes(tensor));
        footprint.weight_bytes += bytes;
        const bool is_looked_up = tensor == model.tok_embd || tensor == model.per_layer_tok_embd;
        if (is_looked_up && tensor != model.output) continue;
        if (name.ends_with("_exps.weight")) bytes = bytes / tensor->ne[2] * model.hparams.n_expert_used_max();
        footprint.bytes_read += bytes;
    }
    // Tied embeddings are loaded twice: as they are to be looked up, and repacked to be multiplied.
    if (model.output != nullptr && model.output == model.tok_embd)
        footprint.weight_bytes += static_cast<std::int64_t>(ggml_nbytes(model.output));
}

void add_matrices(const llama_model& model, Footprint& footprint) {
    for (const auto& [name, tensor] : model.tensors_by_name) {
        const bool is_ours =
            std::string_view(ggml_backend_buft_name(ggml_backend_buffer_get_type(tensor->buffer))) == "REAME";
        // What is not multiplied is a table of embeddings, or else in F32, as norms and convolutions are.
        const bool is_table = name.find("emb") != std::string::npos && tensor != model.output;
        if (!is_ours && (is_table || tensor->type == GGML_TYPE_F32 || ggml_n_dims(tensor) < 2)) continue;
        const auto bytes = static_cast<std::int64_t>(ggml_nbytes(tensor));
        footprint.matrix_bytes += bytes;
        if (!is_ours) footprint.declined[ggml_type_name(tensor->type)] += bytes;
    }
}

void add_history(const llama_model& model, Footprint& footprint) {
    const llama_hparams& sizes = model.hparams;
    const std::uint32_t layers = sizes.n_layer() + (has_head(model) ? 1 : 0);
    footprint.quantizes_kv = true;
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
        if (sizes.is_recr(layer)) {
            footprint.state_bytes +=
                static_cast<std::int64_t>(sizeof(float) * (sizes.n_embd_r() + sizes.n_embd_s()));
        } else if (sizes.has_kv(layer)) {
            footprint.kv_values +=
                sizes.n_embd_k_gqa(layer) + (sizes.is_mla() ? 0 : sizes.n_embd_v_gqa(layer));
            footprint.quantizes_kv &= sizes.n_embd_head_k(layer) % kQuantBlock == 0 &&
                                      sizes.n_embd_head_v(layer) % kQuantBlock == 0;
        }
    }
}

}  // namespace

Footprint footprint_of(const std::string& path) {
    start_runtime();
    llama_model_params params = llama_model_default_params();
    params.no_alloc = true;
    params.load_mode = LLAMA_LOAD_MODE_NONE;
    const WeightClaim claim({.repack = true});
    const llama_model_ptr model(load_weights(path, params, /*mtp=*/true));

    Footprint footprint;
    footprint.vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
    footprint.trained_context = llama_model_n_ctx_train(model.get());
    footprint.embeds = pooling_of(*model) != Pooling::kNone;
    add_weights(*model, footprint);
    add_matrices(*model, footprint);
    add_history(*model, footprint);
    return footprint;
}

}  // namespace reame
