#pragma once

#include "draft/source.h"

namespace reame {

/// Follows the text that a caller expects as the answer, and finds its place again after a change.
class PredictionSource final : public DraftSource {
public:
    PredictionSource(Tokens prediction, int prompt_length)
        : prediction_(std::move(prediction)), prompt_length_(prompt_length) {}

    [[nodiscard]] std::string_view name() const override { return "prediction"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    Tokens prediction_;
    std::size_t prompt_length_;
};

}  // namespace reame
