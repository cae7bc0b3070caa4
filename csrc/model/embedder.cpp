#include "model/embedder.h"

#include <llama.h>

#include <algorithm>
#include <stdexcept>

#include "model/bert_embedder.h"
#include "model/llama_embedder.h"

namespace reame {
namespace {

constexpr int kBatchTokens = 256;
// Slots and cells take no memory here, so there are enough to fill a pass with the shortest of texts.
constexpr int kSlots = 128;
constexpr int kCellsPerSlot = 64;

Limits limits_of(const Model& model, int most_tokens, int layers) {
    const int batch_tokens = std::max(kBatchTokens, most_tokens);
    return {.cells = (2 * batch_tokens) + (kSlots * kCellsPerSlot),
            .sequence_tokens = most_tokens,
            .slots = kSlots,
            .batch_tokens = batch_tokens,
            .block_tokens = batch_tokens,
            .layers = layers,
            .width = llama_model_n_embd_out(model.handle()),
            .causal = false};
}

}  // namespace

std::unique_ptr<Embedder> Embedder::create(const std::shared_ptr<const Model>& model, int most_tokens,
                                           int threads) {
    most_tokens = std::min(most_tokens, model->trained_context());
    if (BertEmbedder::covers(*model)) return std::make_unique<BertEmbedder>(model, most_tokens, threads);
    return std::make_unique<LlamaEmbedder>(model, most_tokens, threads);
}

Embedder::Embedder(std::shared_ptr<const Model> model, int most_tokens, int threads, int layers)
    : model_(std::move(model)), limits_(limits_of(*model_, most_tokens, layers)), threads_(threads) {}

void Embedder::read(std::span<const BatchEntry> batch, std::span<const int> layers) {
    states_.clear();
    if (batch.empty() || layers.empty() || layers.front() < 1 || layers.back() > limits_.layers) {
        throw std::invalid_argument("a batch is empty, or asks for layers that do not exist");
    }
    Texts texts;
    for (const BatchEntry& entry : batch) {
        if (entry.position == 0) texts.ends.push_back(static_cast<int>(texts.tokens.size()));
        const bool follows =
            entry.position == 0 || (!texts.ends.empty() && entry.position == texts.positions.back() + 1);
        if (!follows || entry.position >= limits_.sequence_tokens || !vocabulary().contains(entry.token)) {
            throw std::invalid_argument("a text is not whole, is too long, or holds an unknown token");
        }
        texts.tokens.push_back(entry.token);
        texts.positions.push_back(entry.position);
        ++texts.ends.back();
    }
    const KernelThreads::Affinity affinity(threads_);
    states_ = compute(texts, layers);
}

std::span<const float> Embedder::state(int entry, int layer) const {
    const std::span<const float> states = states_.at(layer - 1);
    const std::ptrdiff_t first = std::ptrdiff_t{entry} * limits_.width;
    if (first < 0 || first >= std::ssize(states)) throw std::out_of_range("that state was not read");
    return states.subspan(first, limits_.width);
}

void Embedder::refuse() { throw std::logic_error("an embedding model can only be read"); }

}  // namespace reame
