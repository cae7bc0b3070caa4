#include "draft/spelling.h"

#include <algorithm>

namespace reame {

Spelling::Spelling(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {
    for (Token token = 0; token < vocabulary_.size(); ++token) {
        if (vocabulary_[token].control) continue;
        // Where a byte has two tokens, the fallback comes first and the one that models write later.
        tokens_[vocabulary_[token].piece] = token;
        longest_piece_ = std::max(longest_piece_, vocabulary_[token].piece.size());
    }
}

std::string_view Spelling::piece(Token token) const {
    if (!vocabulary_.contains(token) || vocabulary_[token].control || vocabulary_[token].piece.empty())
        return {&kBreak, 1};
    return vocabulary_[token].piece;
}

std::string Spelling::text(std::span<const Token> tokens) const {
    std::string text;
    for (const Token token : tokens) text += piece(token);
    return text;
}

std::optional<Token> Spelling::first_token(std::string_view text) const {
    // Tokenizers give the last space of a run to whatever follows it.
    if (const auto run = text.find_first_not_of(" \n");
        run != std::string_view::npos && run > 1 && text[run - 1] == ' ') {
        text = text.substr(0, run - 1);
    }
    for (text = text.substr(0, longest_piece_); !text.empty(); text.remove_suffix(1)) {
        if (const auto found = tokens_.find(text); found != tokens_.end()) return found->second;
    }
    return std::nullopt;
}

}  // namespace reame
