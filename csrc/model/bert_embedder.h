#pragma once

#include "model/embedder.h"

namespace reame {

/// BERT, on a graph of our own. Many texts share a pass, each attends only to itself, and every layer can be
/// read. llama.cpp's graph has a mask as large as the square of the batch, and three times the operations.
class BertEmbedder final : public Embedder {
public:
    /// Whether the model is a plain BERT, and runs on our kernels.
    [[nodiscard]] static bool covers(const Model& model);

    BertEmbedder(const std::shared_ptr<const Model>& model, int most_tokens, int threads);
    ~BertEmbedder() override;

private:
    class Pass;

    [[nodiscard]] LayerStates compute(const Texts& texts, std::span<const int> layers) override;
    /// A part for each thread if the texts divide evenly, and otherwise one that the threads share.
    [[nodiscard]] std::vector<Texts> divide(const Texts& texts) const;
    void run_side_by_side();

    std::vector<Pass> passes_;                 ///< One for each thread.
    std::vector<std::vector<float>> outputs_;  ///< By layer.
};

}  // namespace reame
