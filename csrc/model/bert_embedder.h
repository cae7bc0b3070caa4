#pragma once

#include "model/embedder.h"

struct ggml_cgraph;
struct ggml_gallocr;

namespace reame {

/// BERT, on a graph of our own. Many texts share a pass, each attends only to itself, and every layer can be
/// read. llama.cpp's graph has a mask as large as the square of the batch, and three times the operations.
class BertEmbedder final : public Embedder {
public:
    /// Whether the model is a plain BERT, and runs on our kernels.
    [[nodiscard]] static bool covers(const Model& model);

    BertEmbedder(const std::shared_ptr<const Model>& model, int most_tokens, int threads);

private:
    [[nodiscard]] LayerStates compute(Texts& texts, std::span<const int> layers) override;
    void evaluate(ggml_cgraph* graph);

    int thread_count_;
    Owned<ggml_gallocr> activations_;
    std::vector<std::uint8_t> work_;
};

}  // namespace reame
