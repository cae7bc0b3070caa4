#include "draft/drafter.h"

#include <algorithm>

namespace reame {
namespace {

// No pass is so cheap to widen that a longer shot would pay.
constexpr float kLeastChance = 0.05F;

Odds::Standing standing(const Odds::Case& own, std::span<const Odds::Case> all) {
    auto result = Odds::Standing::kAlone;
    for (const auto& other : all) {
        if (other.source == own.source) continue;
        if (other.guess.token == own.guess.token) return Odds::Standing::kSeconded;
        result = std::max(result, other.guess.matched > own.guess.matched ? Odds::Standing::kOutmatched
                                                                          : Odds::Standing::kBestMatch);
    }
    return result;
}

}  // namespace

Draft Drafter::draft(const DraftSources& sources, std::span<const Token> context, int longest) const {
    Draft draft;
    Tokens extended(context.begin(), context.end());
    float chance = 1;
    while (std::ssize(draft.tokens) < longest) {
        const auto cases = consult(sources, extended);
        if (cases.empty()) break;
        const auto best = std::ranges::max(cases, {}, [&](const auto& c) { return odds_.chance(c); });
        chance *= odds_.chance(best);
        // Nothing follows an end, so running one through the model would gain nothing.
        if (chance < kLeastChance || vocabulary_[best.guess.token].ends_generation) break;
        extended.push_back(best.guess.token);
        draft.tokens.push_back(best.guess.token);
        draft.chances.push_back(chance);
    }
    return draft;
}

void Drafter::learn(const DraftSources& sources, std::span<const Token> context, Token truth) {
    for (const auto& c : consult(sources, context)) odds_.record(c, c.guess.token == truth);
}

std::vector<Odds::Case> Drafter::consult(const DraftSources& sources, std::span<const Token> context) const {
    std::vector<Odds::Case> cases;
    for (std::size_t source = 0; source < sources.size(); ++source) {
        const auto guess = sources[source]->guess({.tokens = context});
        if (guess && vocabulary_.contains(guess->token)) cases.push_back({.source = source, .guess = *guess});
    }
    for (auto& c : cases) c.standing = standing(c, cases);
    return cases;
}

}  // namespace reame
