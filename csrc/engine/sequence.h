#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <list>
#include <set>

#include "engine/messages.h"
#include "sampling/stop_strings.h"

namespace reame {

using Clock = std::chrono::steady_clock;

[[nodiscard]] inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A request in progress. All of it survives a preemption but the slot.
struct Sequence {
    explicit Sequence(Request from);

    /// Adds a generated token, and sets `finish` if that ends the generation.
    void append(Token token, const Vocabulary& vocabulary);
    /// Scores the next token that lacks a score, from the logits before it.
    void score(std::span<const float> logits);
    /// Counts what lies between the furthest that the sequence has been and `length` as cached.
    void skip_to(int length);
    /// Gives up the rest of the text.
    [[nodiscard]] Finished conclude();

    [[nodiscard]] int length() const { return static_cast<int>(tokens.size()); }
    [[nodiscard]] int tokens_left() const { return request.max_tokens - tally.generated; }
    [[nodiscard]] bool scores_prompt() const {
        return request.search ? scored <= length() : request.scoring && scored < std::ssize(request.prompt);
    }
    /// How many tokens it computes before it is secluded, if it ever is.
    [[nodiscard]] std::optional<int> prefix() const {
        if (request.search) return static_cast<int>(request.prompt.size());
        return request.reading ? std::optional(request.reading->prefix) : std::nullopt;
    }
    /// The tokens whose KV may come from a cache: those before the first whose logits or states are wanted.
    [[nodiscard]] std::span<const Token> reusable() const {
        if (request.reading) return std::span(tokens).first(request.reading->prefix);
        if (request.search)
            return std::span(request.prompt).first(std::min(scored - 1, prefix().value_or(0)));
        return std::span(tokens).first(scores_prompt() ? scored - 1
                                                       : length() - (request.max_tokens > 0 ? 1 : 0));
    }

    /// Its root, or else a key that no other sequence has.
    [[nodiscard]] Key space() const;

    Request request;
    Tokens tokens;  ///< The prompt, then what was generated or the branch that is being scored.
    Sampler sampler;
    StopStrings text;
    Draft draft;
    Scores scores;  ///< Those that have not been reported.
    int scored;     ///< The next position to score.
    States states;

    Slot slot = -1;
    Slot fork = -1;         ///< The slot as it was before this pass, on a model that cannot rewind.
    bool parked = false;    ///< It has a slot, and waits for a `Supply`.
    bool secluded = false;  ///< It is past its prefix: its slot is neither shared nor saved.
    bool preempted = false;
    /// The request that it went ahead of, because that one did not fit. It runs in that one's room.
    std::optional<RequestId> lender;
    int overtaken = 0;       ///< How many later requests were admitted before it.
    int passed_over = 0;     ///< The passes since its prompt last came first in one.
    int reached = 0;         ///< The most tokens that it has ever had KV for.
    int saved = 0;           ///< How many tokens are in whole blocks that need no saving.
    std::vector<Key> chain;  ///< Its root, and the keys of its blocks as far as they were needed.
    std::set<int> checkpoints;
    Wanted wanted;                ///< What is left of the store's wishes.
    std::size_t asked_after = 0;  ///< How many blocks the store had been given when it was asked.

    int cancel_after = std::numeric_limits<int>::max();
    std::optional<FinishReason> finish;
    std::string error;
    bool dead_end = false;
    Tally tally;
    std::optional<Clock::time_point> admitted;
};

using Sequences = std::list<Sequence>;

}  // namespace reame
