#pragma once

#include "draft/controller.h"
#include "engine/batch.h"
#include "engine/sequence.h"

namespace reame {

/// The step loop's dealings with drafts: making them, verifying them, and taking back what was rejected.
class Speculator {
public:
    Speculator(Backend& backend, Resident& resident, const Experience& experience);

    /// Gives a draft, which may be empty, to each sequence that the next pass can take to its end.
    void draft(std::span<Sequence* const> sequences, int prefill_tokens, int spare_cells);
    /// Comes before the pass. A recurrent model cannot rewind, so its slots are forked.
    void prepare(Sequence& sequence, const Batch::Share& share);
    /// Reports the pass.
    void observe(const Batch& batch, double seconds);
    /// Generates from a share's logits for as long as that is what was drafted, and removes the rest of the
    /// draft from the slot. A failure stays with its sequence.
    void verify(Sequence& sequence, const Batch::Share& share);
    /// Lets a finished sequence's slot catch up on a rollback, for the next turn. Spoils the last logits.
    void settle(Sequence& sequence);

    /// How many drafted tokens the latest pass that generated had.
    [[nodiscard]] int drafted_last() const { return drafted_last_; }
    [[nodiscard]] Experience experience() const;

private:
    [[nodiscard]] bool may_draft(const Sequence& sequence, int pending) const;
    [[nodiscard]] int generate(Sequence& sequence, const Batch::Share& share);

    Backend& backend_;
    Resident& resident_;
    Drafter drafter_;
    Controller controller_;
    std::vector<Controller::SequenceDraft> drafts_;
    int drafted_last_ = 0;
};

}  // namespace reame
