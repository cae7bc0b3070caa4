#include "draft/lookup_source.h"

#include <algorithm>
#include <cmath>

namespace reame {
namespace {

// How many tokens before an exact match are compared loosely: about one field of a record.
constexpr std::size_t kNeighbourhood = 12;
constexpr int kSamePassage = 8;
// Only the longest matches are weighed, which bounds the work on a long and repetitive context.
constexpr std::size_t kMostOccasions = 48;

struct Occasion {
    std::size_t next;  ///< The position of the token that followed.
    int matched;
    int loose = 0;  ///< How many tokens before the match recur nearby.
    float weight = 0;
};

/// The tokens just before `end`, from `earliest` on.
std::span<const Token> before(std::span<const Token> context, std::size_t end, std::size_t earliest) {
    return context.first(end).last(std::min(end - std::min(end, earliest), kNeighbourhood));
}

/// How many tokens of `a` occur in `b` too. After a new value in a record, every field's end matches
/// equally well; it is the key a little further back that tells which field comes next.
int resemblance(std::span<const Token> a, std::span<const Token> b) {
    return static_cast<int>(
        std::ranges::count_if(a, [&](Token token) { return std::ranges::count(b, token) > 0; }));
}

}  // namespace

std::optional<Guess> LookupSource::guess(const DraftContext& context) {
    const auto tokens = context.tokens;
    std::vector<Occasion> occasions;
    for (std::size_t next = 1; next < tokens.size(); ++next) {
        if (tokens[next - 1] == tokens.back()) {
            occasions.push_back({next, common_suffix(tokens.first(next), tokens)});
        }
    }
    if (occasions.empty()) return std::nullopt;
    if (occasions.size() > kMostOccasions) {
        const auto rank = [](const Occasion& o) { return std::pair(o.matched, o.next); };
        std::ranges::nth_element(occasions, occasions.begin() + kMostOccasions, std::greater{}, rank);
        occasions.resize(kMostOccasions);
    }

    // A token of exact match counts fourfold, one that merely recurs nearby twofold.
    for (auto& [next, matched, loose, weight] : occasions) {
        // The two stretches must not overlap, or the latest occasion would always resemble the most.
        loose = resemblance(before(tokens, next - matched, 0), before(tokens, tokens.size() - matched, next));
        weight = std::ldexp(1.F, (2 * matched) + loose);
    }
    const Occasion best =
        std::ranges::max(occasions, {}, [](const auto& o) { return std::pair(o.weight, o.next); });

    // A short match in a passage that agrees but for a word is the same quotation, taken up again.
    const int resumed = best.loose >= kSamePassage ? best.loose / 2 : 0;
    Guess guess{.token = tokens[best.next], .matched = best.matched + resumed, .support = 0};
    float agreeing = 0;
    float total = 0;
    for (const auto& [next, matched, loose, weight] : occasions) {
        total += weight;
        if (tokens[next] == guess.token) agreeing += weight;
        if (matched >= best.matched) ++guess.support;
    }
    guess.share = agreeing / total;
    return guess;
}

}  // namespace reame
