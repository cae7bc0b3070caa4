#include "sampling/runaway.h"

#include <algorithm>
#include <span>

namespace reame {
namespace {

// A double tells apart all numbers of 15 digits, so one that is within a bound stays so once parsed.
constexpr int kMostDigits = 15;
constexpr int kMostWholeDigits = 20;    // Those of a 64-bit integer.
constexpr int kMostExponentDigits = 2;  // With more, a number may parse as zero or as infinity.
constexpr int kMostDigitsInToken = 3;

// A text may well hold a row of dashes or a few equal items, but hardly this many of either.
constexpr std::size_t kLeastRepeats = 12;
constexpr std::size_t kLeastLoopBytes = 256;
constexpr std::size_t kLongestPeriod = 512;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

}  // namespace

RunawayWatch::Place RunawayWatch::Place::after(char byte) const {
    if (quoted)
        return {.depth = depth, .quoted = escaped || byte != '"', .escaped = !escaped && byte == '\\'};
    if (is_digit(byte)) {
        return {.depth = depth,
                .digits = digits + 1,
                .most_digits = most_digits > 0 ? most_digits : kMostWholeDigits};
    }
    switch (byte) {
        case '.':
            return {.depth = depth, .digits = digits, .most_digits = kMostDigits};
        case 'e':
        case 'E':
            return {.depth = depth, .most_digits = digits > 0 ? kMostExponentDigits : 0};
        case '+':
        case '-':
            return *this;
        case '[':
        case '{':
            return {.depth = depth + 1};
        case ']':
        case '}':
            return {.depth = depth - 1};
        default:
            return {.depth = depth, .quoted = byte == '"'};
    }
}

void RunawayWatch::add(std::string_view token) {
    starts_.push_back(text_.size());
    text_ += token;
    for (const char byte : token) places_.push_back(places_.back().after(byte));
    loop_ = find_loop();
}

void RunawayWatch::rollback(int count) {
    if (count == 0) return;
    text_.resize(starts_.at(starts_.size() - count));
    starts_.resize(starts_.size() - count);
    places_.resize(text_.size() + 1);
    loop_ = find_loop();
}

bool RunawayWatch::alert() const {
    const Place& place = places_.back();
    return loop_ || (place.most_digits > 0 && place.digits + kMostDigitsInToken >= place.most_digits);
}

RunawayWatch::Verdict RunawayWatch::judge(std::string_view token) const {
    Place place = places_.back();
    if (loop_ && loop_->in_string && !token.empty() && place.after(token.front()).quoted) {
        return Verdict::kLoops;
    }
    Verdict verdict = Verdict::kFine;
    for (const char byte : token) {
        place = place.after(byte);
        if (loop_ && !loop_->in_string && byte == ',' && !place.quoted && place.depth == loop_->depth) {
            return Verdict::kLoops;
        }
        const bool counts = is_digit(byte) && !place.quoted;
        if (counts && place.digits > place.most_digits) return Verdict::kTooLong;
        verdict = counts && place.digits == place.most_digits ? Verdict::kLastDigit : Verdict::kFine;
    }
    return verdict;
}

std::optional<RunawayWatch::Loop> RunawayWatch::find_loop() const {
    const std::string_view text = text_;
    for (std::size_t period = 1; period <= kLongestPeriod; ++period) {
        const std::size_t length = std::max(kLeastLoopBytes, kLeastRepeats * period);
        if (length > text.size()) break;
        const std::string_view tail = text.substr(text.size() - length);
        if (!tail.ends_with(tail.substr(0, length - period))) continue;
        const auto round = std::span(places_).last(period);
        return Loop{.in_string = std::ranges::all_of(round, &Place::quoted),
                    .depth = std::ranges::min(round, {}, &Place::depth).depth};
    }
    return std::nullopt;
}

}  // namespace reame
