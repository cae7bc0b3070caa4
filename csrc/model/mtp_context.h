#pragma once

#include <llama.h>

#include <memory>

#include "model/model.h"
#include "model/thread_pools.h"

namespace reame {

/// The hidden state at one position. Slots that share the position share the row.
using Row = std::shared_ptr<const std::vector<float>>;

/// A token, and the hidden row that came of it.
struct Step {
    Token token = 0;
    Row row;
};

/// How many of `steps` were taken on the tokens that `tokens` begins with.
[[nodiscard]] int matching_steps(std::span<const Step> steps, std::span<const Token> tokens);

/// The context that a head drafts for.
struct Target {
    llama_context* context;
    llama_context_params params;  ///< What it was made with.
    ThreadPools* pools;
    int slots;
    int parallel;
};

/// The llama.cpp context in which a head runs, on its target's threads. Its sequence ids are the
/// slots, then one for scratch.
class HeadContext {
public:
    struct Input {
        Token token;
        int position;
        Row before;  ///< Zeros stand in for none, as before a sequence's first token.
    };

    HeadContext(const Model& weights, const Target& target, int extra_cells);

    [[nodiscard]] llama_context* get() const { return context_.get(); }
    [[nodiscard]] int scratch() const { return target_.slots; }
    [[nodiscard]] std::size_t row_size() const { return zeros_.size(); }

    /// The row of an entry of the target's last pass, or none.
    [[nodiscard]] Row target_row(int entry) const { return row_of(target_.context, entry); }

    /// False when it failed, with any number of the inputs done.
    bool run(Slot slot, std::span<const Input> inputs, bool wants_logits);
    /// What came of the last input of the last run.
    [[nodiscard]] Row row() const { return row_of(get(), last_entry_); }
    [[nodiscard]] std::span<const float> logits() const;  ///< Empty if they are damaged.

private:
    [[nodiscard]] bool run_batch(Slot slot, std::span<const Input> inputs, bool wants_logits);
    [[nodiscard]] Row row_of(llama_context* context, int entry) const;

    Target target_;
    std::vector<float> zeros_;
    Owned<llama_context> context_;
    Owned<llama_batch_ext> batch_;
    int last_entry_ = 0;
};

}  // namespace reame
