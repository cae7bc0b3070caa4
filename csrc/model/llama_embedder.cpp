#include "model/llama_embedder.h"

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
    params.pooling_type =
        LLAMA_POOLING_TYPE_NONE;  // The engine pools. What llama.cpp does after that is linear.
    params.no_perf = true;
    return params;
}

}  // namespace

LlamaEmbedder::LlamaEmbedder(std::shared_ptr<const Model> model, int most_tokens, int threads)
    : Embedder(std::move(model), most_tokens, threads, /*layers=*/1),
      context_(this->model().create_context(context_params(most_tokens, threads)), llama_free),
      batch_(llama_batch_ext_init(context_.get()), llama_batch_ext_free) {
    llama_attach_threadpool(context_.get(), pool(), pool());
}

Embedder::LayerStates LlamaEmbedder::compute(const Texts& texts, std::span<const int> /*layers*/) {
    output_.clear();
    int begin = 0;
    for (const int end : texts.ends) {
        add_output(std::span(texts.tokens).subspan(begin, end - begin));
        begin = end;
    }
    return {output_};
}

void LlamaEmbedder::add_output(std::span<const Token> text) {
    llama_batch_ext_clear(batch_.get());
    for (int position = 0; position < std::ssize(text); ++position) {
        const int index = llama_batch_ext_add_token(batch_.get(), 0, text[position]);
        llama_batch_ext_set_pos(batch_.get(), index, &position);
        llama_batch_ext_set_output_embd(batch_.get(), index, true);
    }
    llama_memory_t memory = llama_get_memory(context_.get());
    if (memory != nullptr) llama_memory_clear(memory, /*data=*/false);
    const auto kind = memory != nullptr ? LLAMA_PROCESS_TYPE_DECODE : LLAMA_PROCESS_TYPE_ENCODE;
    const bool ran = llama_process(context_.get(), kind, batch_.get()) == 0;
    const float* rows = ran ? llama_get_embeddings(context_.get()) : nullptr;
    if (rows == nullptr) throw std::runtime_error(take_llama_error("the model gave no embedding"));
    output_.insert(output_.end(), rows, rows + (std::ssize(text) * limits().width));
}

}  // namespace reame
