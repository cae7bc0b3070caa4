#include "draft/word_source.h"

#include <algorithm>

#include "draft/words.h"

namespace reame {
namespace {

constexpr std::size_t kWindowTokens = 2048;
constexpr std::size_t kAnchorBytes = 12;
// A word this far back, in bytes, counts half as much as the latest. Values come from the document at
// hand and not from the examples before it.
constexpr float kHalfWeightDistance = 200;
// Where a word ends, other sources know better what follows.
constexpr float kUnfinishedWeight = 3;

/// The rest of the word that `text` starts in, or else its next word with the space before it.
std::string_view next_word(std::string_view text) {
    const std::size_t start = text.starts_with(' ') ? 1 : 0;
    const auto length =
        static_cast<std::size_t>(std::find_if_not(text.begin() + start, text.end(), in_word) - text.begin());
    return text.substr(0, std::max<std::size_t>(length, 1));
}

/// A number's decimal point or comma counts as part of it.
std::size_t last_word_length(std::string_view text) {
    std::size_t start = text.size();
    const auto in_number = [&](std::size_t at) {
        return at > 0 && (text[at] == '.' || text[at] == ',') && is_digit(text[at - 1]);
    };
    while (start > 0 && (in_word(text[start - 1]) || in_number(start - 1))) --start;
    return text.size() - start;
}

}  // namespace

std::optional<Guess> WordSource::guess(const DraftContext& context) {
    const auto tokens = context.tokens;
    const std::string whole = spelling_->text(tokens.last(std::min(tokens.size(), kWindowTokens)));
    const std::string_view text = whole;
    const std::size_t length = last_word_length(text);
    if (length == 0) return std::nullopt;
    const std::string_view word = text.substr(text.size() - length);

    std::vector<std::pair<Token, float>> votes;
    float total = 0;
    int support = 0;
    for (auto at = text.find(word); at + length < text.size(); at = text.find(word, at + 1)) {
        if (at > 0 && in_word(text[at - 1])) continue;
        const auto token = spelling_->first_token(next_word(text.substr(at + length)));
        if (!token) continue;
        const float distance = static_cast<float>(text.size() - at) / kHalfWeightDistance;
        const float weight =
            (in_word(text[at + length]) ? kUnfinishedWeight : 1) / (1 + (distance * distance));
        auto vote = std::ranges::find(votes, *token, &std::pair<Token, float>::first);
        if (vote == votes.end()) vote = votes.insert(vote, {*token, 0});
        vote->second += weight;
        total += weight;
        ++support;
    }
    if (votes.empty()) return after_replacement(text, length);
    const auto [token, weight] = std::ranges::max(votes, {}, &std::pair<Token, float>::second);
    // Inside a word the text decides what follows; past its end, the model does.
    const bool inside = in_word(spelling_->piece(token).front());
    return Guess{.token = token,
                 .matched = inside ? 1 + static_cast<int>(length) : 1,
                 .support = support,
                 .share = weight / total};
}

/// The last word is new. If it replaced one in a passage that is being copied, the passage goes on.
std::optional<Guess> WordSource::after_replacement(std::string_view text, std::size_t length) const {
    const std::size_t start = text.size() - length;
    if (start <= kAnchorBytes) return std::nullopt;
    const std::size_t anchor =
        text.rfind(text.substr(start - kAnchorBytes, kAnchorBytes), start - kAnchorBytes - 1);
    if (anchor == std::string_view::npos) return std::nullopt;
    std::string_view rest = text.substr(anchor + kAnchorBytes);
    const std::size_t replaced = next_word(rest).size();
    rest.remove_prefix(replaced);
    const auto token = spelling_->first_token(next_word(rest));
    if (!token) return std::nullopt;
    // A word that is as long as the one it replaces is more likely to be whole.
    return Guess{.token = *token, .matched = length + 1 >= replaced ? 4 : 2, .share = 0.6F};
}

}  // namespace reame
