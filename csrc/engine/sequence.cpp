#include "engine/sequence.h"

#include <algorithm>
#include <cstring>

namespace reame {

Sequence::Sequence(Request from)
    : request(std::move(from)),
      tokens(request.prompt),
      sampler(request.sampling),
      text(request.stops),
      scored(request.search ? length() : request.scored_from),
      checkpoints(request.checkpoints.begin(), request.checkpoints.end()) {
    if (request.root) chain.push_back(*request.root);
}

void Sequence::append(Token token, const Vocabulary& vocabulary) {
    if (tally.generated++ == 0 && admitted) tally.prompt_seconds = seconds_since(*admitted);
    tokens.push_back(token);

    const auto& [piece, control, ends_generation] = vocabulary[token];
    const bool hidden = control && std::ranges::find(request.shown, token) == request.shown.end();
    const bool stops = hidden || ends_generation ? text.names(piece) : text.add(piece);
    if (stops || (ends_generation && !request.ignore_eos) ||
        (request.constraint && request.constraint->finished())) {
        finish = FinishReason::kStop;
    } else if (tokens_left() == 0) {
        finish = FinishReason::kLength;
    } else if (tally.generated >= cancel_after) {
        finish = FinishReason::kCancelled;
    }
}

void Sequence::score(std::span<const float> logits) {
    if (request.search) {
        request.search->observe({tokens.begin() + std::ssize(request.prompt), tokens.begin() + scored++},
                                logits);
    } else if (request.scoring) {
        scores.add(tokens[scored++], logits, *request.scoring);
    }
}

void Sequence::skip_to(int length) {
    tally.cached += std::max(0, std::min(length, static_cast<int>(request.prompt.size())) - reached);
    reached = std::max(reached, length);
}

Key Sequence::space() const {
    Key own{};
    std::memcpy(own.data(), &request.id, sizeof request.id);
    return request.root.value_or(own);
}

Finished Sequence::conclude() {
    const double seconds = admitted ? seconds_since(*admitted) : 0;
    if (tally.generated == 0) tally.prompt_seconds = seconds;
    tally.generation_seconds = seconds - tally.prompt_seconds;
    return {.id = request.id,
            .reason = finish.value_or(FinishReason::kCancelled),
            .bytes = text.take_all(),
            .scores = std::move(scores),
            .tokens = Tokens(tokens.end() - tally.generated, tokens.end()),
            .tally = tally,
            .error = error,
            .dead_end = dead_end,
            .states = std::move(states)};
}

}  // namespace reame
