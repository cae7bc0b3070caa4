#pragma once

#include <memory>

#include "draft/source.h"
#include "model/mtp_head.h"

namespace reame {

/// Guesses with the model's own multi-token-prediction head.
class HeadSource final : public DraftSource {
public:
    explicit HeadSource(std::shared_ptr<Head> head) : head_(std::move(head)) {}

    [[nodiscard]] std::string_view name() const override { return "mtp"; }

    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override {
        const auto logits = head_->predict(query(context));
        return logits.empty() ? std::nullopt : std::optional(guess_from(logits));
    }

    [[nodiscard]] int backlog(const DraftContext& context) const override {
        return head_->backlog(query(context));
    }

private:
    [[nodiscard]] static HeadQuery query(const DraftContext& context) {
        return {.tokens = context.tokens, .drafted = context.drafted, .slot = context.slot};
    }

    std::shared_ptr<Head> head_;
};

}  // namespace reame
