#include "draft/form_source.h"

#include <algorithm>
#include <charconv>

#include "draft/words.h"

namespace reame {
namespace {

constexpr std::size_t kWindowTokens = 160;
constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kLongestNumber = 4;
// A token this long is likely to be a whole word, after which a field may end.
constexpr std::size_t kWholeWordBytes = 5;

struct Line {
    std::string_view gap;  ///< The line breaks before it.
    std::string_view text;
};

/// Removes the last line from `text`.
Line take_line(std::string_view& text) {
    const std::size_t start = text.rfind('\n') + 1;
    const std::size_t gap = text.substr(0, start).find_last_not_of('\n') + 1;
    const Line line{text.substr(gap, start - gap), text.substr(start)};
    text = text.substr(0, gap);
    return line;
}

std::string_view indentation(std::string_view line) { return line.substr(0, line.find_first_not_of(" \t")); }

/// Where the punctuation that starts at `from` ends.
std::size_t end_of_border(std::string_view line, std::size_t from) {
    return std::find_if(line.begin() + from, line.end(), in_word) - line.begin();
}

/// A line as the next one would look, and the length of its lead: indentation, number or bullet.
std::pair<std::string, std::size_t> successor(std::string_view line) {
    const std::size_t first = end_of_border(line, 0);
    const std::size_t last = std::min(line.find_first_not_of(kDigits, first), line.size());
    int number = 0;
    if (last == first || last - first > kLongestNumber || (last < line.size() && in_word(line[last]))) {
        return {std::string(line), first};
    }
    std::from_chars(line.data() + first, line.data() + last, number);
    std::string next = std::string(line.substr(0, first)) + std::to_string(number + 1);
    const std::size_t lead = next.size() + end_of_border(line, last) - last;
    return {next.append(line.substr(last)), lead};
}

bool start_alike(std::string_view a, std::string_view b) {
    const auto [next, lead] = successor(a);
    return lead > 0 && b.starts_with(std::string_view(next).substr(0, lead));
}

struct Expectation {
    std::string text;
    int strength;  ///< Stands in for the length of a match.
    float share = 1;
};

/// What follows `line` if it is built like `model`, whose first `lead` bytes it has matched.
std::optional<Expectation> next_border(const Line& line, std::string_view model, std::size_t lead) {
    for (std::size_t at = lead, model_at = lead; at < line.text.size();) {
        const std::size_t end = end_of_field(line.text, at);
        const std::size_t model_end = end_of_field(model, model_at);
        const std::size_t model_next = end_of_border(model, model_end);
        std::string border(model.substr(model_end, model_next - model_end));
        if (model_next == model.size()) border.append(line.gap).append(indentation(line.text));

        const std::string_view rest = line.text.substr(end);
        if (border.starts_with(rest) && rest.size() < border.size()) {
            if (!rest.empty()) return Expectation{border.substr(rest.size()), 6};
            const auto words = std::ranges::count(line.text.substr(at), ' ') + 1;
            const auto model_words =
                std::ranges::count(model.substr(model_at, model_end - model_at), ' ') + 1;
            return Expectation{border, words >= model_words ? 3 : 1, 1 / static_cast<float>(model_words)};
        }
        if (model_next == model.size() || !rest.starts_with(border)) break;
        at = end + border.size();
        model_at = model_next;
    }
    return std::nullopt;
}

std::optional<Expectation> expect(std::string_view text) {
    const Line line = take_line(text);
    Line previous = take_line(text);
    const bool established = start_alike(take_line(text).text, previous.text);
    // A list's first item has no line to follow.
    if (line.text.starts_with('1') && !start_alike(previous.text, line.text) && !established)
        previous.text = "0. a";
    if (previous.text.empty()) return std::nullopt;
    if (established && line.text.empty() && line.gap.size() < previous.gap.size())
        return Expectation{"\n", 10};

    const auto [model, lead] = successor(previous.text);
    if (line.text.size() < lead && model.starts_with(line.text)) {
        return Expectation{model.substr(line.text.size(), lead - line.text.size()), established ? 16 : 10};
    }
    if (!line.text.starts_with(std::string_view(model).substr(0, lead))) return std::nullopt;
    if (lead == 0 && model.find_first_of("|:=;\t") == std::string::npos) return std::nullopt;  // Prose.
    return next_border(line, model, lead);
}

}  // namespace

std::optional<Guess> FormSource::guess(const DraftContext& context) {
    const auto tokens = context.tokens.last(std::min(context.tokens.size(), kWindowTokens));
    const std::string text = spelling_->text(tokens);
    auto expected = expect(std::string_view(text).substr(text.rfind(Spelling::kBreak) + 1));
    if (!expected) return std::nullopt;
    // A last space belongs to the token of the word that follows, which is anyone's guess.
    if (expected->text.ends_with(' ')) expected->text.pop_back();
    const auto token = spelling_->first_token(expected->text);
    if (!token) return std::nullopt;
    const bool whole_word = spelling_->piece(tokens.back()).size() >= kWholeWordBytes;
    return Guess{.token = *token,
                 .matched = expected->strength,
                 .support = whole_word ? 2 : 1,
                 .share = expected->share};
}

}  // namespace reame
