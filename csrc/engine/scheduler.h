#pragma once

#include "engine/block_exchange.h"
#include "engine/precedence.h"

namespace reame {

/// Decides which sequences hold a slot, and keeps their KV within the budget.
class Scheduler {
public:
    Scheduler(const Limits& limits, int parallel, Resident& resident, BlockExchange& exchange);

    void add(Request request);
    /// Ends a request before its next pass. An unknown one has finished already.
    void cancel(const Cancel& cancel);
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
    [[nodiscard]] Precedence& precedence() { return precedence_; }
    [[nodiscard]] std::int64_t preemptions() const { return preemptions_; }

private:
    [[nodiscard]] bool has_free_seat() const;
    [[nodiscard]] bool takes_seat(const Sequence& sequence) const;
    [[nodiscard]] bool fits(const Sequence& sequence) const;
    [[nodiscard]] bool make_way(const Sequence& sequence);
    void start(Sequences::const_iterator waiting, std::optional<RequestId> lender);
    void admit_members_of(std::uint64_t group);
    void lend_room_of(const Sequence& blocked);
    void catch_up(Sequence& sequence);
    [[nodiscard]] bool ends_prefix(const Sequence& sequence) const;
    void seclude(Sequence& sequence);
    void note_parting(Sequence& sequence, int common) const;
    void preempt(Sequences& from, Sequences::iterator running);
    void vacate(Sequence& sequence);
    void drop_unstored(const Root& root);

    Limits limits_;
    int parallel_;
    int most_running_;
    Resident& resident_;
    BlockExchange& exchange_;
    Sequences waiting_;
    Sequences running_;
    Precedence precedence_{waiting_, running_, resident_, {limits_.batch_tokens, most_running_}};
    std::int64_t preemptions_ = 0;
};

}  // namespace reame
