#include "model/embedder.h"

#include <common.h>
#include <llama.h>

#include <stdexcept>

#include "model/runtime.h"

namespace reame {
namespace {

llama_context_params context_params(int tokens, int threads) {
    llama_context_params params = llama_context_default_params();
    // A token may attend to those after it, so a text must fit in one pass.
    params.n_ctx = params.n_batch = params.n_ubatch = tokens;
    params.n_threads = params.n_threads_batch = threads;
    params.embeddings = true;
    params.no_perf = true;
    return params;
}

}  // namespace

Embedder::Embedder(std::shared_ptr<const Model> model, int most_tokens, int threads)
    : model_(std::move(model)),
      most_tokens_(most_tokens),
      threads_(threads),
      context_(model_->create_context(context_params(most_tokens, threads)), llama_free),
      batch_(llama_batch_ext_init(context_.get()), llama_batch_ext_free) {
    llama_attach_threadpool(context_.get(), threads_.get(), threads_.get());
}

Tokens Embedder::encode(const std::string& text) const {
    return common_tokenize(llama_model_get_vocab(model_->handle()), text, /*add_special=*/true, false);
}

std::vector<float> Embedder::embed(const Tokens& tokens) {
    if (tokens.empty() || std::ssize(tokens) > most_tokens_) {
        throw std::invalid_argument("a text is empty, or longer than the context");
    }
    const std::scoped_lock lock(mutex_);
    llama_batch_ext_clear(batch_.get());
    for (int position = 0; position < std::ssize(tokens); ++position) {
        const int index = llama_batch_ext_add_token(batch_.get(), 0, tokens[position]);
        if (index < 0) throw std::invalid_argument("a token is not in the model's vocabulary");
        llama_batch_ext_set_pos(batch_.get(), index, &position);
        llama_batch_ext_set_output_embd(batch_.get(), index, true);
    }
    llama_memory_t memory = llama_get_memory(context_.get());
    if (memory != nullptr) llama_memory_clear(memory, /*data=*/false);
    const auto kind = memory != nullptr ? LLAMA_PROCESS_TYPE_DECODE : LLAMA_PROCESS_TYPE_ENCODE;
    const KernelThreads::Affinity affinity(threads_);
    const bool ran = llama_process(context_.get(), kind, batch_.get()) == 0;
    const float* vector = ran ? llama_get_embeddings_seq(context_.get(), 0) : nullptr;
    if (vector == nullptr) throw std::runtime_error(take_llama_error("the model gave no embedding"));
    return {vector, vector + llama_model_n_embd_out(model_->handle())};
}

}  // namespace reame
