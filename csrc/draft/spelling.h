#pragma once

#include <optional>
#include <unordered_map>

#include "model/backend.h"

namespace reame {

/// Goes between tokens and text, for the sources that reason about text. Owns a copy of what it needs.
class Spelling {
public:
    explicit Spelling(Vocabulary vocabulary);
    Spelling(const Spelling&) = delete;
    Spelling& operator=(const Spelling&) = delete;
    ~Spelling() = default;

    /// Stands for a control token in `text`, so that no word or line runs across one.
    static constexpr char kBreak = '\0';

    [[nodiscard]] std::string_view piece(Token token) const;
    [[nodiscard]] std::string text(std::span<const Token> tokens) const;
    /// The longest token that `text` starts with, which is mostly the one that the model would write.
    [[nodiscard]] std::optional<Token> first_token(std::string_view text) const;

private:
    Vocabulary vocabulary_;
    std::unordered_map<std::string_view, Token> tokens_;
    std::size_t longest_piece_ = 0;
};

}  // namespace reame
