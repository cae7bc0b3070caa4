#pragma once

#include "draft/source.h"

namespace reame {

/// A multi-token-prediction head: a small network that guesses the next token from the last one and
/// the hidden row that the model had before it. Its own output row stands in for the model's when it
/// guesses further.
///
/// The backend tells it of every change to a slot, after the change and with the slot checked. A head
/// that fails at something guesses worse or not at all; it never fails the backend.
class Head : public DraftSource {
public:
    [[nodiscard]] std::string_view name() const final { return "mtp"; }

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
