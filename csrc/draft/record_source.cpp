#include "draft/record_source.h"

#include <algorithm>

#include "draft/words.h"

namespace reame {
namespace {

constexpr std::size_t kWindowTokens = 1024;
// A key is the bytes just before a value, such as `"city": "`. These bound the search.
constexpr std::size_t kKeyBytes = 8;
constexpr std::size_t kFarthestValue = 80;

bool is_separator(char c) { return c == ':' || c == '='; }

/// Whether a value starts here: a word, after a separator and perhaps a space or a quotation mark.
bool starts_value(std::string_view text, std::size_t at) {
    constexpr std::size_t kPadding = 3;
    return in_word(text[at]) && !in_word(text[at - 1]) &&
           std::ranges::any_of(text.substr(at - kPadding, kPadding), is_separator);
}

/// How likely a value is to be whole, judged by the one that its key had before.
int completeness(std::string_view value, std::string_view earlier) {
    const auto last_part = [](std::string_view text) { return text.substr(text.find_last_of(" .-") + 1); };
    const auto parts = [](std::string_view text) {
        return std::ranges::count_if(text, [](char c) { return !in_word(c); });
    };
    if (parts(value) < parts(earlier)) return 1;
    if (!is_digit(value.back())) return last_part(value).size() > 3 ? 4 : 2;
    return last_part(value).size() >= last_part(earlier).size() ? 6 : 1;
}

}  // namespace

std::optional<Guess> RecordSource::guess(const DraftContext& context) {
    const std::string whole =
        spelling_->text(context.tokens.last(std::min(context.tokens.size(), kWindowTokens)));
    const std::string_view text = whole;
    const std::size_t earliest = std::max(kKeyBytes + 1, text.size() - std::min(text.size(), kFarthestValue));
    std::size_t start = text.size();
    while (start > earliest && !starts_value(text, start - 1)) --start;
    if (start-- <= earliest) return std::nullopt;

    const std::size_t key = text.rfind(text.substr(start - kKeyBytes, kKeyBytes), start - kKeyBytes - 1);
    if (key == std::string_view::npos) return std::nullopt;
    const auto value_at = [&](std::size_t at) { return text.substr(at, end_of_field(text, at) - at); };
    const std::string_view value = value_at(start);
    const std::string_view earlier = value_at(key + kKeyBytes);
    const std::string_view written = text.substr(start + value.size());
    const std::string_view followed = text.substr(key + kKeyBytes + earlier.size());
    if (!followed.starts_with(written)) return std::nullopt;

    const auto token = spelling_->first_token(followed.substr(written.size()));
    if (!token) return std::nullopt;
    // Once the next value is due, the earlier record says no more than any other.
    const bool at_next_value =
        std::ranges::any_of(written, is_separator) && in_word(spelling_->piece(*token).back());
    if (written.empty()) return Guess{.token = *token, .matched = completeness(value, earlier)};
    return at_next_value ? Guess{.token = *token, .matched = 1, .support = 2}
                         : Guess{.token = *token, .matched = kLongestMatch};
}

}  // namespace reame
