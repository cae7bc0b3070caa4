#pragma once

#include <memory>

#include "draft/source.h"
#include "draft/spelling.h"

namespace reame {

/// Completes the word in progress from the recent text, by its bytes and not by its tokens.
///
/// A value that is copied from a document rarely keeps its tokens: " Dresden" is one, but after a
/// quotation mark it is "D", "res", "den". A look-up by token never sees that they are the same.
class WordSource final : public DraftSource {
public:
    explicit WordSource(std::shared_ptr<const Spelling> spelling) : spelling_(std::move(spelling)) {}

    [[nodiscard]] std::string_view name() const override { return "word"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    [[nodiscard]] std::optional<Guess> after_replacement(std::string_view text, std::size_t length) const;

    std::shared_ptr<const Spelling> spelling_;
};

}  // namespace reame
