#include "model/mtp_weights.h"

#include <gguf.h>
// A private header: llama.cpp has no public way to ask which tensors it loaded, or for a layer's shape.
#include <llama-model.h>

#include <memory>
#include <stdexcept>

#include "model/runtime.h"

namespace reame {
namespace {

bool is_qwen35(llm_arch arch) { return arch == LLM_ARCH_QWEN35 || arch == LLM_ARCH_QWEN35MOE; }

/// A drafter's sliding-window layers read the target's last layer but one, and its others the last.
bool reads_same_cells(const llama_hparams& drafter, const llama_hparams& target) {
    if (!drafter.is_swa_any() || drafter.n_layer_nextn != drafter.n_layer_all) return false;
    for (std::uint32_t own = 0; own < drafter.n_layer_all; ++own) {
        const std::uint32_t read = target.n_layer() - (drafter.is_swa(own) ? 2 : 1);
        if (drafter.is_swa(own) != target.is_swa(read) || drafter.n_head_kv(own) != target.n_head_kv(read) ||
            drafter.n_embd_head_k(own) != target.n_embd_head_k(read)) {
            return false;
        }
    }
    return true;
}

}  // namespace

bool may_have_head(const std::string& path) {
    const std::unique_ptr<gguf_context, void (*)(gguf_context*)> file(
        gguf_init_from_file(path.c_str(), {.no_alloc = true, .ctx = nullptr}), gguf_free);
    forget_llama_error();  // Loading it will say what is wrong.
    const std::int64_t key = file ? gguf_find_key(file.get(), "general.architecture") : -1;
    return key >= 0 && gguf_get_kv_type(file.get(), key) == GGUF_TYPE_STRING &&
           is_qwen35(llm_arch_from_string(gguf_get_val_str(file.get(), key)));
}

bool has_head(const llama_model& model) {
    // A file may declare a head whose tensors were stripped.
    return is_qwen35(model.arch) && model.hparams.n_layer_nextn == 1 &&
           model.layers[model.hparams.n_layer()].nextn.eh_proj != nullptr;
}

bool is_head_alone(const llama_model& model) {
    return model.arch == LLM_ARCH_GEMMA4_ASSISTANT ||
           (is_qwen35(model.arch) && model.layers.front().attn_norm == nullptr);
}

void check_pairing(const llama_model& drafter, const llama_model& target) {
    if (drafter.arch != LLM_ARCH_GEMMA4_ASSISTANT) {
        throw std::invalid_argument("the drafter is not a Gemma 4 drafter");
    }
    if (target.arch != LLM_ARCH_GEMMA4) {
        throw std::invalid_argument("the drafter is for Gemma 4, and this model is " + target.arch_name());
    }
    if (drafter.hparams.n_embd_out() != target.hparams.n_embd_out() ||
        drafter.vocab.n_tokens() != target.vocab.n_tokens() ||
        !reads_same_cells(drafter.hparams, target.hparams)) {
        throw std::invalid_argument("the drafter was made for a Gemma 4 of another size");
    }
}

}  // namespace reame
