#pragma once

#include <functional>

#include "draft/source.h"

namespace reame {

/// A caller's own function, which proposes several tokens at a time. It is asked again only when the
/// draft has taken another turn, or has used them all.
class CallbackSource final : public DraftSource {
public:
    using Propose = std::function<Tokens(std::span<const Token> tokens)>;

    CallbackSource(std::string name, Propose propose)
        : name_(std::move(name)), propose_(std::move(propose)) {}

    [[nodiscard]] std::string_view name() const override { return name_; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    std::string name_;
    Propose propose_;
    Tokens proposal_;
    std::size_t asked_at_ = 0;  ///< The length of the context that `proposal_` follows.
};

}  // namespace reame
