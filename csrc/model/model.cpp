#include "model/model.h"

#include <common.h>
#include <llama-model.h>  // Private, but the public header does not tell which layers share their KV.
#include <llama.h>

#include <algorithm>
#include <stdexcept>

#include "model/interleaving.h"
#include "model/kernel_hook.h"
#include "model/mtp_weights.h"
#include "model/runtime.h"
#include "model/special_tokens.h"
#include "model/weights.h"

namespace reame {
namespace {

llama_model* load(const std::string& path, const ModelOptions& options) {
    start_runtime();
    llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    params.use_extra_bufts = !options.use_mmap;
    if (options.use_mmap) {
        params.load_mode = options.use_mlock ? LLAMA_LOAD_MODE_MMAP_MLOCK : LLAMA_LOAD_MODE_MMAP;
    } else {
        params.load_mode = options.use_mlock ? LLAMA_LOAD_MODE_MLOCK : LLAMA_LOAD_MODE_NONE;
    }
    const WeightClaim claim({.repack = options.own_kernels && !options.use_mmap,
                             .lock = options.use_mlock,
                             .huge_pages = options.huge_pages});
    const Interleaving interleaving(options.interleave);
    llama_model* model = load_weights(path, params, options.mtp);
    keep_embeddings_once(*model);
    settle_rope(*model, options.context);
    SpecialTokens::take_over(llama_model_get_vocab(model));
    return model;
}

Vocabulary read_vocabulary(const llama_vocab* vocab) {
    if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_NONE) throw std::runtime_error("it has no tokenizer");
    Vocabulary vocabulary;
    for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
        vocabulary.entries.push_back({.piece = common_token_to_piece(vocab, token, /*special=*/true),
                                      .control = llama_vocab_is_control(vocab, token),
                                      .ends_generation = llama_vocab_is_eog(vocab, token)});
    }
    return vocabulary;
}

}  // namespace

Model::Model(const std::string& path, const ModelOptions& options)
    : options_(options),
      handle_(load(path, options), llama_model_free),
      vocabulary_(read_vocabulary(llama_model_get_vocab(handle()))) {}

int Model::trained_context() const { return llama_model_n_ctx_train(handle()); }

int Model::readable_layers() const {
    // Such tokens are dropped in the top layer, or else at the first layer that keeps no KV of its own.
    const int below_top = llama_model_n_layer(handle()) - 1;
    const int with_kv = handle()->hparams.n_layer_kv_from_start;
    return with_kv > 0 ? std::min(with_kv, below_top) : below_top;
}

bool Model::has_built_in_head() const { return has_head(*handle()); }

bool Model::is_drafter() const { return is_head_alone(*handle()); }

llama_context* Model::create_context(const llama_context_params& params) const {
    const Interleaving interleaving(options_.interleave);
    llama_context* context = llama_init_from_model(handle(), params);
    const std::string reason = take_llama_error("there is not enough memory for its context");
    if (context == nullptr) throw std::runtime_error(reason);
    return context;
}

bool Model::uses_own_kernels() const { return options_.own_kernels && own_kernels() != nullptr; }

std::string Model::numerics() const {
    return std::string(REAME_LLAMA_COMMIT) + " " + cpu_backend_features() +
           (options_.use_mmap ? " mapped " : " repacked ") +
           (uses_own_kernels() ? own_kernels()->name : "stock") + (has_built_in_head() ? " mtp" : "") +
           settled_rope(*handle());
}

}  // namespace reame
