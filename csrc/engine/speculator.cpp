#include "engine/speculator.h"

#include <algorithm>
#include <utility>

namespace reame {
namespace {

// Past this width a pass costs the same for each token, and a longer draft only has more to lose.
constexpr int kLongestDraft = 31;
// After rejections, a recurrent model's slot lags behind. Past this lag it catches up without a draft.
constexpr int kLongestLag = 8;

void fail(Sequence& sequence, const std::exception& error) {
    sequence.finish = FinishReason::kError;
    sequence.error = error.what();
    sequence.dead_end = dynamic_cast<const DeadEnd*>(&error) != nullptr;
}

}  // namespace

Speculator::Speculator(Backend& backend, Resident& resident, const Experience& experience)
    : backend_(backend),
      resident_(resident),
      drafter_(backend.vocabulary(), experience),
      controller_(backend.limits().batch_logits, backend.limits().rewinds, experience) {}

void Speculator::draft(std::span<Sequence* const> sequences, int prefill_tokens, int spare_cells) {
    std::vector<Sequence*> ending;
    drafts_.clear();
    for (Sequence* sequence : sequences) {
        sequence->draft = {};
        const int pending = sequence->length() - resident_.length(sequence->slot);
        if (pending > prefill_tokens || sequence->tokens_left() == 0) continue;
        ending.push_back(sequence);
        // A draft that rides on a prompt is judged as if it came with one token, which errs towards it.
        drafts_.push_back(
            {&sequence->draft, sequence->length(), sequence->tally.generated > 0 ? pending : 1});
    }

    const Prices prices = controller_.prices(drafts_);
    const int room =
        std::min(spare_cells, backend_.limits().batch_logits - static_cast<int>(sequences.size()));
    int uncommitted = room;
    for (Sequence* sequence : ending) {
        const Request& request = sequence->request;
        const int pending = sequence->length() - resident_.length(sequence->slot);
        if (!may_draft(*sequence, pending)) continue;
        // Only a draft that follows a single token is sure to get into the pass.
        const bool samples = sequence->sampler.takes_proposals() && !request.constraint && pending == 1;
        try {
            sequence->draft = drafter_.draft(
                {.sources = request.sources,
                 .context = {.tokens = sequence->tokens, .slot = sequence->slot, .space = sequence->space()},
                 .longest = std::min({kLongestDraft, sequence->tokens_left() - 1, uncommitted}),
                 .tokens_left = sequence->tokens_left(),
                 .constraint = request.constraint.get(),
                 .sampler = samples ? &sequence->sampler : nullptr},
                prices);
        } catch (const std::exception& error) {
            fail(*sequence, error);
        }
        uncommitted -= sequence->draft.committed;
    }
    controller_.trim(drafts_, room);
}

bool Speculator::may_draft(const Sequence& sequence, int pending) const {
    if (sequence.request.sources.empty()) return false;
    return backend_.limits().rewinds || (sequence.tally.generated > 0 && pending <= kLongestLag);
}

void Speculator::prepare(Sequence& sequence, const Batch::Share& share) {
    if (!backend_.limits().rewinds && share.drafted > 0) sequence.fork = resident_.fork(sequence.slot);
}

void Speculator::observe(const Batch& batch, double seconds) {
    drafter_.observe(seconds);
    if (drafts_.empty()) return;
    int planned = 0;
    drafted_last_ = 0;
    for (const auto& each : drafts_) {
        planned += each.pending + each.draft->size();
        drafted_last_ += each.draft->size();
    }
    if (planned == std::ssize(batch.entries)) controller_.observe(drafts_, seconds);
}

void Speculator::verify(Sequence& sequence, const Batch::Share& share) {
    const int length = sequence.length();
    int accepted = 0;
    try {
        accepted = generate(sequence, share);
    } catch (const std::exception& error) {
        fail(sequence, error);
    }
    for (int place = 0; place < share.drafted; ++place) {
        DraftCount& count = sequence.tally.drafts[sequence.draft.steps[place].source->name()];
        ++count.drafted;
        if (place < accepted) ++count.accepted;
    }
    if (accepted < share.drafted && sequence.fork >= 0) {
        // What was accepted goes through the model again, beside the next pass's tokens.
        resident_.revert(sequence.slot, sequence.fork);
    } else {
        resident_.truncate(sequence.slot, length + accepted);
    }
    if (sequence.fork >= 0) resident_.release(std::exchange(sequence.fork, -1));
}

/// Returns how many drafted tokens were accepted.
int Speculator::generate(Sequence& sequence, const Batch::Share& share) {
    const Draft& draft = sequence.draft;
    int place = 0;
    for (int entry = share.first_entry + share.tokens - 1; !sequence.finish; ++entry, ++place) {
        const auto logits = backend_.logits(entry);
        const Token token = sequence.sampler.draw(logits, sequence.tokens, sequence.request.constraint.get(),
                                                  draft.proposal_at(place));
        Drafter::learn(draft, place, token);
        sequence.append(token, backend_.vocabulary());
        sequence.score(logits);
        if (place == share.drafted || token != draft.tokens[place]) break;
    }
    return place;
}

void Speculator::settle(Sequence& sequence) {
    const int begin = resident_.length(sequence.slot);
    const auto lagging =
        sequence.reusable().subspan(std::min<std::size_t>(begin, sequence.reusable().size()));
    if (lagging.empty() || !sequence.request.root || sequence.finish == FinishReason::kError) return;
    backend_.run(entries_for(lagging, begin, sequence.slot));
    resident_.append(sequence.slot, lagging);
}

Experience Speculator::experience() const {
    Experience experience = drafter_.experience();
    controller_.save(experience);
    return experience;
}

}  // namespace reame
