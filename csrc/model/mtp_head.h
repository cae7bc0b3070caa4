#pragma once

#include "model/backend.h"

namespace reame {

/// The tokens that a head is asked to continue.
struct HeadQuery {
    std::span<const Token> tokens;  ///< The prompt, what was generated, and the draft so far.
    int drafted = 0;                ///< How many of the last tokens are the draft.
    Slot slot = -1;                 ///< Where the model holds the sequence.
};

/// A multi-token-prediction head: a small network that guesses the next token from the last one and
/// the hidden row that the model had before it. Its own output row stands in for the model's when it
/// guesses further.
///
/// The backend tells it of every change to a slot, after the change and with the slot checked. A head
/// that fails at something guesses worse or not at all; it never fails the backend.
class Head {
public:
    Head() = default;
    Head(const Head&) = delete;
    Head& operator=(const Head&) = delete;
    virtual ~Head() = default;

    /// The logits of the next token, valid until the next call. Empty if it cannot guess.
    [[nodiscard]] virtual std::span<const float> predict(const HeadQuery& query) = 0;
    /// How many tokens, besides the last, it would have to catch up on before it could guess.
    [[nodiscard]] virtual int backlog(const HeadQuery& query) const = 0;

    /// Takes the hidden rows of the pass that the model has just run.
    virtual void observe(std::span<const BatchEntry> batch) = 0;
    virtual void share(Slot from, Slot to, int length) = 0;
    virtual void truncate(Slot slot, int length) = 0;

    /// What these save goes after the model's own bytes, and comes back without them.
    [[nodiscard]] virtual Bytes save_cells(Slot /*slot*/, Range /*range*/) { return {}; }
    virtual void restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) = 0;
    [[nodiscard]] virtual Bytes save_state(Slot /*slot*/) { return {}; }
    virtual void restore_state(Slot /*slot*/, std::span<const std::uint8_t> /*saved*/) {}
};

}  // namespace reame
