#include "sampling/lexicon.h"

#include <algorithm>

namespace reame {

Lexicon::Lexicon(std::shared_ptr<const Vocabulary> vocabulary, Encode encode)
    : vocabulary_(std::move(vocabulary)), encode_(std::move(encode)) {
    for (Token token = 0; token < vocabulary_->size(); ++token) {
        if (!text(token).empty()) by_text_.push_back(token);
    }
    std::ranges::sort(by_text_, {}, [&](Token token) { return std::pair(text(token), token); });
}

Lexicon Lexicon::of_bytes() {
    auto bytes = std::make_shared<Vocabulary>();
    for (int byte = 0; byte < 256; ++byte) bytes->entries.push_back({.piece = {static_cast<char>(byte)}});
    return {std::move(bytes), nullptr};
}

Lexicon Lexicon::showing(const Tokens& markers) const {
    auto changed = std::make_shared<Vocabulary>(vocabulary());
    for (const Token marker : markers) changed->entries.at(marker).control = false;
    return {std::move(changed), encode_};
}

std::string_view Lexicon::text(Token token) const {
    if (!vocabulary().contains(token)) return {};
    const auto& entry = vocabulary()[token];
    return entry.control || entry.ends_generation ? std::string_view() : entry.piece;
}

bool Lexicon::ends_generation(Token token) const {
    return vocabulary().contains(token) && vocabulary()[token].ends_generation;
}

Tokens Lexicon::spell(std::string_view text) const {
    if (encode_) {
        Tokens tokens = tail_that_spells(encode_(std::string(text)), text);
        if (!tokens.empty()) return tokens;
    }
    // The tokenizer changed the text: it normalised it, or took some of it for markup.
    return longest_matches(text);
}

std::span<const Token> Lexicon::starting_with(std::string_view prefix) const {
    const auto head = [&](Token token) { return text(token).substr(0, prefix.size()); };
    return std::ranges::equal_range(by_text_, prefix, {}, head);
}

Tokens Lexicon::tail_that_spells(const Tokens& tokens, std::string_view text) const {
    auto first = tokens.end();
    while (!text.empty()) {
        if (first == tokens.begin()) return {};
        const std::string_view piece = this->text(*--first);
        if (piece.empty() || !text.ends_with(piece)) return {};
        text.remove_suffix(piece.size());
    }
    return {first, tokens.end()};
}

Tokens Lexicon::longest_matches(std::string_view text) const {
    Tokens tokens;
    while (!text.empty()) {
        Token longest = -1;
        for (std::size_t size = 1; size <= text.size(); ++size) {
            const auto candidates = starting_with(text.substr(0, size));
            if (candidates.empty()) break;
            if (this->text(candidates.front()).size() == size) longest = candidates.front();
        }
        if (longest < 0) break;
        tokens.push_back(longest);
        text.remove_prefix(this->text(longest).size());
    }
    return tokens;
}

}  // namespace reame
