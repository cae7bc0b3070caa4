#pragma once

#include "model/embedder.h"

struct llama_batch_ext;

namespace reame {

/// Any embedding model that llama.cpp knows. Its output is the one layer that can be read.
///
/// The texts of a batch take turns, since llama.cpp would compare every token with every other.
class LlamaEmbedder final : public Embedder {
public:
    LlamaEmbedder(std::shared_ptr<const Model> model, int most_tokens, int threads);

private:
    [[nodiscard]] LayerStates compute(const Texts& texts, std::span<const int> layers) override;
    void add_output(std::span<const Token> text);

    Owned<llama_context> context_;
    Owned<llama_batch_ext> batch_;
    std::vector<float> output_;
};

}  // namespace reame
