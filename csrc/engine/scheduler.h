#pragma once

#include <list>

#include "engine/block_exchange.h"

namespace reame {

/// Decides which sequences hold a slot, and keeps their KV within the budget.
class Scheduler {
public:
    using Sequences = std::list<Sequence>;

    Scheduler(const Limits& limits, int parallel, Resident& resident, BlockExchange& exchange);

    void add(Request request) { waiting_.emplace_back(std::move(request)); }
    /// Ends a request before its next pass. An unknown one has finished already.
    void cancel(RequestId id);
    void cancel_all();
    void supply(const Supply& supply);

    /// Gives slots to waiting sequences, lets prompts take over what others have computed, and preempts
    /// until the tokens that running sequences still have to compute all fit.
    void admit();
    /// Removes the sequences that have finished. Their KV stays as a cache.
    [[nodiscard]] std::vector<Finished> retire();

    /// The cells left once every running sequence has computed the tokens it has.
    [[nodiscard]] int spare_cells() const;
    /// Oldest first.
    [[nodiscard]] Sequences& running() { return running_; }
    [[nodiscard]] const Sequences& waiting() const { return waiting_; }
    [[nodiscard]] std::int64_t preemptions() const { return preemptions_; }

private:
    [[nodiscard]] Sequences::iterator next_in_line();
    [[nodiscard]] bool try_to_start(Sequences::iterator sequence);
    void catch_up(Sequence& sequence);
    void note_parting(Sequence& sequence, int common) const;
    void preempt_youngest();
    void vacate(Sequence& sequence);

    Limits limits_;
    int parallel_;
    Resident& resident_;
    BlockExchange& exchange_;
    Sequences waiting_;
    Sequences running_;
    std::int64_t preemptions_ = 0;
};

}  // namespace reame
