#include "draft/archive_source.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace reame {

void ArchiveSource::add(std::span<const Token> context, std::span<const Token> text) {
    const auto negative = [](Token token) { return token < 0; };
    if (std::ranges::any_of(context, negative) || std::ranges::any_of(text, negative)) {
        throw std::invalid_argument("a token is negative");
    }
    const std::scoped_lock lock(mutex_);
    if (2 * newer_.tokens() >= token_budget_) older_ = std::exchange(newer_, {});
    newer_.add(context, text);
}

std::optional<Guess> ArchiveSource::guess(const DraftContext& context) {
    const auto tokens = context.tokens;
    const std::scoped_lock lock(mutex_);
    const auto newer = newer_.guess(tokens);
    const auto older = older_.guess(tokens);
    return !newer || (older && older->matched > newer->matched) ? older : newer;
}

}  // namespace reame
