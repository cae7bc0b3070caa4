#pragma once

#include "model/model.h"
#include "model/special_tokens.h"

namespace reame {

/// A text, and which of its bytes are `literal`: they belong to no marker, whatever they spell.
struct MarkedText {
    std::string text;
    std::vector<bool> literal;

    [[nodiscard]] static MarkedText markup(std::string_view text) { return of(text, false); }
    [[nodiscard]] static MarkedText plain(std::string_view text) { return of(text, true); }

    void append(std::string_view more, bool is_literal) {
        text += more;
        literal.resize(text.size(), is_literal);
    }

private:
    static MarkedText of(std::string_view text, bool is_literal) {
        return {std::string(text), std::vector<bool>(text.size(), is_literal)};
    }
};

/// Gives the tokens that llama.cpp would, in linear time, but for the markers that must stay text.
/// Any thread may call it.
class TextEncoder {
public:
    explicit TextEncoder(std::shared_ptr<const Model> model);

    [[nodiscard]] const Model& model() const { return *model_; }
    [[nodiscard]] const SpecialTokens& specials() const { return specials_; }

    /// Without `begins`, the text continues another and gains no leading space.
    [[nodiscard]] Tokens encode(const MarkedText& marked, bool begins) const;
    /// Starts `tokens` with exactly one BOS, if the model wants one.
    [[nodiscard]] Tokens with_bos(Tokens tokens) const;

private:
    /// Where the tokenizer puts a space of its own.
    enum class Spacing : std::uint8_t { kNever, kAtStart, kAlsoAfterSpecials };

    [[nodiscard]] static Spacing spacing_of(const Model& model);
    /// Text in which no special token is to be matched.
    void add_words(std::string_view words, bool spaced, Tokens& tokens) const;
    [[nodiscard]] Tokens split(std::string_view words, bool spaced) const;

    std::shared_ptr<const Model> model_;
    const llama_vocab* vocab_;
    SpecialTokens specials_;
    Spacing spacing_;
};

}  // namespace reame
