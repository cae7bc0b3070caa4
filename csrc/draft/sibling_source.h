#pragma once

#include <algorithm>
#include <map>

#include "draft/source.h"

namespace reame {

/// Lets several answers to one prompt draft from one another. They share one such source, which reads each
/// answer as it is asked to continue it.
class SiblingSource final : public DraftSource {
public:
    explicit SiblingSource(int prompt_length) : start_(std::max(0, prompt_length - kLongestMatch)) {}

    [[nodiscard]] std::string_view name() const override { return "sibling"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    std::size_t start_;  ///< Answers are kept with the end of the prompt, so that their openings match too.
    std::map<Slot, Tokens> answers_;
};

}  // namespace reame
