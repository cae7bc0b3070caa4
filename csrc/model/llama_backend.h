#pragma once

#include <memory>
#include <string>

#include "model/backend.h"
#include "model/layer_tap.h"
#include "model/model.h"
#include "model/mtp_head.h"
#include "model/thread_pools.h"

struct llama_batch_ext;
struct llama_context;
struct llama_context_params;
struct llama_memory_i;

namespace reame {

struct ContextOptions {
    int cells = 0;
    int parallel = 1;  ///< Sequences that run at once. More slots than that are kept, as a cache.
    int threads = 1;
    std::string kv_type = "f16";
};

/// The `Backend` of real models: a llama.cpp context with one unified pool of KV cells.
class LlamaBackend final : public Backend {
public:
    /// `drafter` is a Gemma 4 drafter for this model, or null.
    LlamaBackend(std::shared_ptr<const Model> model, const ContextOptions& options,
                 std::shared_ptr<const Model> drafter = nullptr);

    /// The drafter or the model's built-in head, or null. It guesses for this backend's slots alone.
    [[nodiscard]] Head* head() const { return head_.get(); }

    /// Any thread may call it, during a pass too.
    void set_threads(ThreadCounts counts) { pools_.choose(counts); }

    [[nodiscard]] const Limits& limits() const override { return limits_; }
    [[nodiscard]] const Vocabulary& vocabulary() const override { return model_->vocabulary(); }

    void run(std::span<const BatchEntry> batch) override;
    [[nodiscard]] std::span<const float> logits(int entry) override;
    void read(std::span<const BatchEntry> batch, std::span<const int> layers) override;
    [[nodiscard]] std::span<const float> state(int entry, int layer) const override;
    void share(Slot from, Slot to, int length) override;
    void truncate(Slot slot, int length) override;
    [[nodiscard]] Bytes save_cells(Slot slot, Range range) override;
    [[nodiscard]] bool restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) override;
    [[nodiscard]] Bytes save_state(Slot slot) override;
    [[nodiscard]] bool restore_state(Slot slot, std::span<const std::uint8_t> saved) override;

private:
    /// llama.cpp's sequence ids are the slots, then one for scratch, then any twins.
    [[nodiscard]] int scratch() const { return limits_.slots; }
    [[nodiscard]] int twin(Slot slot) const { return scratch() + 1 + slot; }
    [[nodiscard]] int sequence_ids() const { return has_twins_ ? twin(limits_.slots) : scratch() + 1; }

    [[nodiscard]] llama_context_params context_params(const ContextOptions& options) const;
    [[nodiscard]] std::unique_ptr<Head> create_head(const ContextOptions& options,
                                                    std::shared_ptr<const Model> drafter);
    [[nodiscard]] llama_memory_i* memory() const;
    [[nodiscard]] Bytes serialize(int sequence, std::uint32_t flags) const;
    [[nodiscard]] llama_context* create_context(const ContextOptions& options);
    void process(std::span<const BatchEntry> batch);
    void pin_to_twins(std::span<const BatchEntry> batch);
    void link(int from, Slot to, Range range);
    void check(Slot slot) const;

    std::shared_ptr<const Model> model_;
    Limits limits_;
    /// llama.cpp recycles cells that have left a sliding window unless two sequences own them. Giving
    /// each slot a twin keeps them, so that such a model resumes at any token, as a dense one does.
    bool has_twins_;
    ThreadPools pools_;
    LayerTap tap_;
    Owned<llama_context> context_;
    Owned<llama_batch_ext> batch_;
    Bytes no_state_;  ///< The recurrent state of an empty sequence.
    std::unique_ptr<Head> head_;
};

}  // namespace reame
