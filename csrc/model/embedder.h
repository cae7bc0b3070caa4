#pragma once

#include <mutex>

#include "model/kernel_threads.h"
#include "model/model.h"

struct llama_batch_ext;
struct llama_context;

namespace reame {

/// Runs a model that pools a text into one vector. Any thread may call it, and they take turns.
class Embedder {
public:
    Embedder(std::shared_ptr<const Model> model, int most_tokens, int threads);

    [[nodiscard]] int most_tokens() const { return most_tokens_; }
    /// With the markers that the model wants around a text. Those inside it stay text.
    [[nodiscard]] Tokens encode(const std::string& text) const;
    [[nodiscard]] std::vector<float> embed(const Tokens& tokens);

private:
    std::shared_ptr<const Model> model_;
    int most_tokens_;
    KernelThreads threads_;
    Owned<llama_context> context_;
    Owned<llama_batch_ext> batch_;
    std::mutex mutex_;
};

}  // namespace reame
