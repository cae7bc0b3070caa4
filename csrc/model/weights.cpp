#include "model/weights.h"

// A private header: llama.cpp has no public way to its tensors.
#include <llama-model.h>
#include <llama.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "kernels/memory.h"
#include "model/mtp_weights.h"
#include "model/runtime.h"

namespace reame {
namespace {

/// As the file has it, or empty.
std::string metadata(const llama_model& model, const std::string& key) {
    std::array<char, 64> value{};
    llama_model_meta_val_str(&model, key.c_str(), value.data(), value.size());
    return value.data();
}

// An empty key ends the list.
constexpr std::array<llama_model_kv_override, 2> kKeepAccents{
    {{.tag = LLAMA_KV_OVERRIDE_TYPE_BOOL,
      .key = "tokenizer.ggml.normalizer.strip_accents",
      .val_bool = false},
     {}}};

}  // namespace

llama_model* load_weights(const std::string& path, llama_model_params params, bool mtp) {
    params.kv_overrides = kKeepAccents.data();
    params.load_mtp = mtp && may_have_head(path);
    llama_model* model = llama_model_load_from_file(path.c_str(), params);
    if (model == nullptr && params.load_mtp) {  // The fault may lie in the head alone.
        forget_llama_error();
        params.load_mtp = false;
        model = llama_model_load_from_file(path.c_str(), params);
    }
    const std::string reason = take_llama_error("it is not a model that llama.cpp can read");
    if (model == nullptr) throw std::runtime_error(reason);
    return model;
}

void keep_embeddings_once(llama_model& model) {
    ggml_tensor* table = model.tok_embd;
    const ggml_tensor* packed = model.output;
    if (table == nullptr || packed == nullptr || table->data == packed->data || own_kernels() == nullptr)
        return;
    if (std::string_view(table->name) != packed->name || !own_kernels()->reads_rows(*packed)) return;
    kernels::abandon(table->data, ggml_nbytes(table));
    table->buffer = packed->buffer;
    table->data = packed->data;
    table->extra = packed->extra;
}

void settle_rope(llama_model& model, int context) {
    const std::uint32_t trained = model.hparams.n_ctx_train;
    const std::uint32_t longest = context > 0 ? std::min<std::uint32_t>(context, trained) : trained;
    for (llama_layer& layer : model.layers) {
        layer.rope_long = layer.rope_short =
            longest > model.hparams.n_ctx_orig_yarn ? layer.rope_long : layer.rope_short;
    }
}

std::string settled_rope(const llama_model& model) {
    for (const llama_layer& layer : model.layers) {
        if (layer.rope_long != nullptr) return std::string(" ") + ggml_get_name(layer.rope_long);
    }
    return {};
}

Pooling pooling_of(const llama_model& model) {
    const std::string kind = metadata(model, metadata(model, "general.architecture") + ".pooling_type");
    if (kind == std::to_string(LLAMA_POOLING_TYPE_MEAN)) return Pooling::kMean;
    if (kind == std::to_string(LLAMA_POOLING_TYPE_CLS)) return Pooling::kFirst;
    return kind == std::to_string(LLAMA_POOLING_TYPE_LAST) ? Pooling::kLast : Pooling::kNone;
}

bool wants_no_accents(const llama_model& model) {
    if (llama_vocab_type(llama_model_get_vocab(&model)) != LLAMA_VOCAB_TYPE_WPM) return false;
    const std::string stated = metadata(model, kKeepAccents[0].key);
    return (stated.empty() ? metadata(model, "tokenizer.ggml.normalizer.lowercase") : stated) != "false";
}

}  // namespace reame
