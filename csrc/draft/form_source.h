#pragma once

#include <memory>

#include "draft/source.h"
#include "draft/spelling.h"

namespace reame {

/// Il Suggeritore: guesses from the form of a text, on content that was never seen before.
///
/// It takes the line in progress to have the skeleton of the line before: the same indentation, bullet,
/// punctuation and cell borders, around other words and with the next number.
class FormSource final : public DraftSource {
public:
    explicit FormSource(std::shared_ptr<const Spelling> spelling) : spelling_(std::move(spelling)) {}

    [[nodiscard]] std::string_view name() const override { return "form"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    std::shared_ptr<const Spelling> spelling_;
};

}  // namespace reame
