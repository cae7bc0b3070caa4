#pragma once

#include <functional>
#include <memory>

#include "model/backend.h"

namespace reame {

/// A vocabulary, as constraints see it: which tokens are text, and how the model spells a text.
/// Any thread may call it.
class Lexicon {
public:
    using Encode = std::function<Tokens(const std::string&)>;

    /// `encode` is the model's tokenizer. Without one, a text is spelt by longest match.
    Lexicon(std::shared_ptr<const Vocabulary> vocabulary, Encode encode);
    /// A token for each byte, with which a schema can be checked before there is a model.
    [[nodiscard]] static Lexicon of_bytes();

    /// One in which these control tokens count as the text that spells them.
    [[nodiscard]] Lexicon showing(const Tokens& markers) const;

    [[nodiscard]] const Vocabulary& vocabulary() const { return *vocabulary_; }

    /// What `token` adds to an answer. Empty for markup, and for ids out of range.
    [[nodiscard]] std::string_view text(Token token) const;
    [[nodiscard]] bool ends_generation(Token token) const;

    /// Tokens whose texts join to exactly `text`, or to as much of it as the vocabulary can spell.
    [[nodiscard]] Tokens spell(std::string_view text) const;
    /// The tokens whose text starts with `prefix`. Any that equal it come first.
    [[nodiscard]] std::span<const Token> starting_with(std::string_view prefix) const;

private:
    [[nodiscard]] Tokens tail_that_spells(const Tokens& tokens, std::string_view text) const;
    [[nodiscard]] Tokens longest_matches(std::string_view text) const;

    std::shared_ptr<const Vocabulary> vocabulary_;
    Encode encode_;
    Tokens by_text_;
};

}  // namespace reame
