#pragma once

#include "model/kernel_threads.h"
#include "model/model.h"

namespace reame {

/// The `Backend` of an embedding model. It reads each text whole, keeps nothing of it and generates nothing.
/// Its top layer is the model's output.
class Embedder : public Backend {
public:
    /// The fastest kind that can run the model.
    [[nodiscard]] static std::unique_ptr<Embedder> create(const std::shared_ptr<const Model>& model,
                                                          int most_tokens, int threads);

    [[nodiscard]] const Limits& limits() const final { return limits_; }
    [[nodiscard]] const Vocabulary& vocabulary() const final { return model_->vocabulary(); }

    void read(std::span<const BatchEntry> batch, std::span<const int> layers) final;
    [[nodiscard]] std::span<const float> state(int entry, int layer) const final;
    void truncate(Slot /*slot*/, int /*length*/) final {}

    void run(std::span<const BatchEntry> /*batch*/) final { refuse(); }
    [[nodiscard]] std::span<const float> logits(int /*entry*/) final { refuse(); }
    void share(Slot /*from*/, Slot /*to*/, int /*length*/) final { refuse(); }
    [[nodiscard]] Bytes save_cells(Slot /*slot*/, Range /*range*/) final { refuse(); }
    [[nodiscard]] bool restore_cells(Slot /*slot*/, Range /*range*/,
                                     std::span<const std::uint8_t> /*saved*/) final {
        refuse();
    }
    [[nodiscard]] Bytes save_state(Slot /*slot*/) final { refuse(); }
    [[nodiscard]] bool restore_state(Slot /*slot*/, std::span<const std::uint8_t> /*saved*/) final {
        refuse();
    }

protected:
    /// Whole texts, one after another.
    struct Texts {
        Tokens tokens;
        std::vector<std::int32_t> positions;
        std::vector<std::int32_t> ends;
    };
    /// For each layer from the first, the states of all tokens, or none.
    using LayerStates = std::vector<std::span<const float>>;

    Embedder(std::shared_ptr<const Model> model, int most_tokens, int threads, int layers);

    [[nodiscard]] const Model& model() const { return *model_; }
    [[nodiscard]] ggml_threadpool* pool() const { return threads_.get(); }

private:
    /// What it returns must stay valid until the next call.
    [[nodiscard]] virtual LayerStates compute(const Texts& texts, std::span<const int> layers) = 0;
    [[noreturn]] static void refuse();

    std::shared_ptr<const Model> model_;
    Limits limits_;
    KernelThreads threads_;
    LayerStates states_;
};

}  // namespace reame
