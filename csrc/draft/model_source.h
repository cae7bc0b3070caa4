#pragma once

#include <atomic>
#include <memory>

#include "draft/source.h"
#include "prefix/resident.h"

namespace reame {

/// Guesses with a smaller model, which keeps its own resident prefixes and catches up only when asked.
class ModelSource final : public DraftSource {
public:
    /// Throws `std::invalid_argument` unless the two models' tokens mean the same.
    ModelSource(std::shared_ptr<Backend> backend, const Vocabulary& target);

    [[nodiscard]] std::string_view name() const override { return "model"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;
    [[nodiscard]] int backlog(const DraftContext& context) const override;

    /// Drops its KV before its next guess. Any thread may call it.
    void forget() { forgetting_ = true; }

private:
    void move_to(const DraftContext& context);
    /// Computes the next chunk of `tokens`, and returns the batch entry of its last.
    int compute(std::span<const Token> tokens);

    std::shared_ptr<Backend> backend_;
    Resident resident_;
    int shared_tokens_;
    Slot slot_ = -1;         ///< The one slot that it keeps pinned.
    Slot target_slot_ = -1;  ///< Whose line that is.
    std::atomic<bool> forgetting_ = false;
};

}  // namespace reame
