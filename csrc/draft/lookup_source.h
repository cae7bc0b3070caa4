#pragma once

#include "draft/source.h"

namespace reame {

/// Guesses that a sequence goes on as it did earlier in itself: it quotes its document, follows its
/// examples, or repeats its own pattern.
class LookupSource final : public DraftSource {
public:
    [[nodiscard]] std::string_view name() const override { return "lookup"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;
};

}  // namespace reame
