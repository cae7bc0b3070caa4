#include "draft/sibling_source.h"

#include <algorithm>

namespace reame {

std::optional<Guess> SiblingSource::guess(const DraftContext& context) {
    const auto tokens = context.tokens;
    if (context.drafted == 0) {
        const auto own = tokens.subspan(std::min(start_, tokens.size()));
        answers_[context.slot].assign(own.begin(), own.end());
    }

    int longest = 1;
    Tokens followers;
    for (const auto& [slot, answer] : answers_) {
        for (std::size_t next = 1; slot != context.slot && next < answer.size(); ++next) {
            const int matched = common_suffix(std::span(answer).first(next), tokens);
            if (matched > longest) followers.clear();
            longest = std::max(longest, matched);
            if (matched == longest) followers.push_back(answer[next]);
        }
    }
    if (followers.empty()) return std::nullopt;

    const auto votes = [&](Token token) { return std::ranges::count(followers, token); };
    const Token token = std::ranges::max(followers, {}, votes);
    return Guess{.token = token,
                 .matched = longest,
                 .support = static_cast<int>(followers.size()),
                 .share = static_cast<float>(votes(token)) / static_cast<float>(followers.size())};
}

}  // namespace reame
