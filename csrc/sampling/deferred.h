#pragma once

#include <regex>

#include "sampling/constraint.h"
#include "sampling/lexicon.h"

namespace reame {

/// Leaves the text free until a cue, and hands it to another constraint from there.
class Deferred final : public Constraint {
public:
    /// Makes a constraint that has already seen `lead`, the text from the cue on. Null if it does not fit.
    using Begin = std::function<std::shared_ptr<Constraint>(std::string_view lead)>;
    enum class Cue : std::uint8_t { kOptional, kRequired };

    /// `cues` are regular expressions. One starts at its first group, if it has any.
    Deferred(std::shared_ptr<const Lexicon> lexicon, const std::vector<std::string>& cues, Cue need,
             Begin begin);

    void mask(std::span<float> logits) override;
    [[nodiscard]] bool advance(Token token) override;
    void rollback(int count) override;
    [[nodiscard]] Tokens forced() override { return inner_ ? inner_->forced() : Tokens(); }
    [[nodiscard]] bool finished() override { return inner_ && inner_->finished(); }

private:
    void begin_at_new_cue();

    std::shared_ptr<const Lexicon> lexicon_;
    std::vector<std::regex> cues_;
    Cue need_;
    Begin begin_;
    std::string text_;                 ///< The free text, with its markers spelt out.
    std::vector<std::size_t> starts_;  ///< Of each of its tokens.
    std::shared_ptr<Constraint> inner_;
    int inner_advances_ = 0;
};

}  // namespace reame
