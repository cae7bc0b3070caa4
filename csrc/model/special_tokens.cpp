#include "model/special_tokens.h"

#include <llama-vocab.h>  // Private: the public header cannot change a token's attributes.

#include <algorithm>
#include <array>
#include <map>

namespace reame {
namespace {

constexpr unsigned kSpecial =
    unsigned{LLAMA_TOKEN_ATTR_CONTROL} | LLAMA_TOKEN_ATTR_USER_DEFINED | LLAMA_TOKEN_ATTR_UNKNOWN;

/// Gemma has tokens for these, and reads web pages with them. "s" is missing, since it opens a sequence.
bool is_html_tag(std::string_view text) {
    constexpr std::string_view kNames =
        " a b blockquote body caption code div em footer h1 h2 h3 h4 h5 h6 html i iframe img li span strong "
        "sub sup table tbody td tfoot th thead tr u ul ";
    if (!text.starts_with('<') || !text.ends_with('>')) return false;
    text.remove_prefix(text.starts_with("</") ? 2 : 1);
    text.remove_suffix(1);
    return kNames.find(std::string(" ").append(text).append(" ")) != std::string_view::npos;
}

/// A file does not say which of its user-defined tokens are markers, but they all have brackets or bars.
bool looks_like_marker(std::string_view text) {
    constexpr std::array kSigns{"<", ">", "[", "]", "|", "/", "｜", "◁"};
    return text.size() > 2 && !is_html_tag(text) && std::ranges::any_of(kSigns, [&](const char* sign) {
               return text.find(sign) != std::string_view::npos;
           });
}

bool marks(const llama_vocab& vocab, Token token) {
    if (vocab.is_control(token) || vocab.is_eog(token) || !vocab.is_user_defined(token)) return true;
    return looks_like_marker(vocab.get_token_data(token).text);
}

std::uint64_t edge(std::uint32_t node, char byte) {
    return std::uint64_t{node} << 8U | static_cast<std::uint8_t>(byte);
}

bool is_space(char byte) { return std::string_view(" \t\n\v\f\r").find(byte) != std::string_view::npos; }

bool any_set(const std::vector<bool>& bits, std::size_t begin, std::size_t end) {
    while (begin < end && !bits[begin]) ++begin;
    return begin < end;
}

}  // namespace

void SpecialTokens::take_over(const llama_vocab* vocab) {
    for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
        if (!vocab->is_user_defined(token)) continue;
        // Such a token is passed over as a control token is, and the attribute has no other effect on us.
        auto& attributes = const_cast<llama_token_attr&>(vocab->get_token_data(token).attr);
        attributes = static_cast<llama_token_attr>(attributes | LLAMA_TOKEN_ATTR_UNKNOWN);
    }
}

SpecialTokens::SpecialTokens(const llama_vocab* vocab) : markers_(llama_vocab_n_tokens(vocab)) {
    for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
        const auto& [text, score, attributes] = vocab->get_token_data(token);
        if ((attributes & kSpecial) == 0) continue;
        markers_[token] = marks(*vocab, token);
        entries_.push_back({token, text.size(), (attributes & LLAMA_TOKEN_ATTR_LSTRIP) != 0,
                            (attributes & LLAMA_TOKEN_ATTR_RSTRIP) != 0});
    }
    // NOLINTNEXTLINE(modernize-use-ranges): llama.cpp's own sort, so that ties fall alike.
    std::sort(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) { return a.size > b.size; });
    for (int entry = static_cast<int>(entries_.size()); entry-- > 0;) {
        const std::string& text = vocab->get_token_data(entries_[entry].token).text;
        entries_[entry].shorter = longest(text);
        add_to_trie(text, entry);
    }
}

std::vector<SpecialTokens::Match> SpecialTokens::find(std::string_view text,
                                                      const std::vector<bool>& literal) const {
    // Each place waits for the turn of the longest entry that starts there, and then for that of the next.
    std::map<int, std::vector<std::size_t>> waiting;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (const int entry = longest(text.substr(at)); entry != kNone) waiting[entry].push_back(at);
    }
    std::vector<Match> matches;
    std::vector<bool> taken(text.size());
    while (!waiting.empty()) {
        const auto turn = waiting.extract(waiting.begin());
        const Entry& entry = entries_[turn.key()];
        std::ranges::sort(turn.mapped());
        for (const std::size_t begin : turn.mapped()) {
            const std::size_t end = begin + entry.size;
            if (taken[begin]) continue;
            if (any_set(taken, begin, end) || (is_marker(entry.token) && any_set(literal, begin, end))) {
                if (entry.shorter != kNone) waiting[entry.shorter].push_back(begin);
                continue;
            }
            matches.push_back(take(entry, text, begin, taken));
        }
    }
    std::ranges::sort(matches, {}, &Match::begin);
    return matches;
}

bool SpecialTokens::starts_with_marker(std::string_view text) const {
    int entry = longest(text);
    while (entry != kNone && !is_marker(entries_[entry].token)) entry = entries_[entry].shorter;
    return entry != kNone;
}

SpecialTokens::Match SpecialTokens::take(const Entry& entry, std::string_view text, std::size_t begin,
                                         std::vector<bool>& taken) {
    const auto is_free_space = [&](std::size_t at) { return !taken[at] && is_space(text[at]); };
    std::size_t end = begin + entry.size;
    while (entry.strips_left && begin > 0 && is_free_space(begin - 1)) --begin;
    while (entry.strips_right && end < text.size() && is_free_space(end)) ++end;
    for (std::size_t at = begin; at < end; ++at) taken[at] = true;
    return {begin, end, entry.token};
}

void SpecialTokens::add_to_trie(std::string_view text, int entry) {
    first_bytes_.set(static_cast<std::uint8_t>(text.front()));
    std::uint32_t node = 0;
    for (const char byte : text) {
        const auto [child, is_new] = children_.try_emplace(edge(node, byte), entry_at_.size());
        if (is_new) entry_at_.push_back(kNone);
        node = child->second;
    }
    entry_at_[node] = entry;
}

int SpecialTokens::longest(std::string_view text) const {
    int found = kNone;
    if (text.empty() || !first_bytes_[static_cast<std::uint8_t>(text.front())]) return found;
    std::uint32_t node = 0;
    for (const char byte : text) {
        const auto child = children_.find(edge(node, byte));
        if (child == children_.end()) break;
        node = child->second;
        if (entry_at_[node] != kNone) found = entry_at_[node];
    }
    return found;
}

}  // namespace reame
