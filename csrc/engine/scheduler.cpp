#include "engine/scheduler.h"

#include <algorithm>
#include <stdexcept>

namespace reame {
namespace {

// Cells kept free for each sequence at admission, so that a newcomer is not preempted straight away.
constexpr int kHeadroom = 32;
// How far into the queue to look for a cached prompt, and how often a request can be passed over for one.
constexpr int kLookahead = 32;
constexpr int kMostOvertaken = 8;
// A checkpoint takes a slot and a copy of the state, which fewer tokens than this would not repay.
constexpr int kLeastCheckpointGain = 16;

bool is_urgent(const Sequence& sequence) { return !sequence.request.idle; }

}  // namespace

Scheduler::Scheduler(const Limits& limits, int parallel, Resident& resident, BlockExchange& exchange)
    : limits_(limits), parallel_(parallel), resident_(resident), exchange_(exchange) {
    // Starting a sequence must never have to evict the very slot that it starts from.
    // A sequence of a recurrent model takes a second slot while its draft is verified.
    if (parallel < 1 || (limits.rewinds ? parallel : 2 * parallel) + 4 > limits.slots)
        throw std::invalid_argument("too few slots");
}

void Scheduler::cancel(RequestId id) {
    for (Sequences* list : {&waiting_, &running_}) {
        const auto found = std::ranges::find_if(*list, [id](const auto& s) { return s.request.id == id; });
        if (found != list->end()) found->finish = FinishReason::kCancelled;
    }
}

void Scheduler::cancel_all() {
    for (Sequences* list : {&waiting_, &running_}) {
        for (Sequence& sequence : *list) sequence.finish = FinishReason::kCancelled;
    }
}

void Scheduler::supply(const Supply& supply) {
    for (Sequence& sequence : running_) {
        if (sequence.request.id != supply.id || !sequence.parked) continue;
        sequence.parked = false;
        catch_up(sequence);  // Another sequence may have restored the same blocks meanwhile.
        exchange_.restore(sequence, supply);
        note_parting(sequence, supply.common);
    }
}

void Scheduler::admit() {
    // An idle sequence only ever runs alone.
    if (!running_.empty() && running_.front().request.idle && std::ranges::any_of(waiting_, is_urgent)) {
        preempt_youngest();
    }
    for (Sequence& sequence : running_) catch_up(sequence);
    while (!waiting_.empty() && std::ssize(running_) < parallel_ && try_to_start(next_in_line())) {
    }
    while (spare_cells() < 0) preempt_youngest();
}

/// The waiting sequence with the most of its prompt resident, unless the oldest has waited enough.
Scheduler::Sequences::iterator Scheduler::next_in_line() {
    auto best = waiting_.begin();
    int best_length = -1;
    int seen = 0;
    for (auto sequence = waiting_.begin(); sequence != waiting_.end() && seen < kLookahead; ++sequence) {
        if (!is_urgent(*sequence)) continue;
        if (seen++ == 0 && sequence->overtaken >= kMostOvertaken) return sequence;
        if (const int length = resident_.find(sequence->request.root, sequence->reusable()).length;
            length > best_length) {
            best = sequence;
            best_length = length;
        }
    }
    return best;
}

bool Scheduler::try_to_start(Sequences::iterator sequence) {
    const auto match = resident_.find(sequence->request.root, sequence->reusable());
    const int needed =
        sequence->length() - match.pinned + (kHeadroom * static_cast<int>(running_.size() + 1));
    if (!running_.empty() && (sequence->request.idle || needed > spare_cells())) return false;

    sequence->slot = resident_.acquire(sequence->request.root, match);
    sequence->skip_to(match.length);
    if (!sequence->admitted) sequence->admitted = Clock::now();
    note_parting(*sequence, match.common);
    for (Sequence& other : running_) {
        if (!may_share(other.request.root, sequence->request.root)) continue;
        const int common = common_prefix(other.reusable(), sequence->reusable());
        note_parting(other, common);
        note_parting(*sequence, common);
    }

    std::for_each(waiting_.begin(), sequence, [](Sequence& earlier) { ++earlier.overtaken; });
    running_.splice(running_.end(), waiting_, sequence);
    exchange_.fetch(*sequence);
    return true;
}

void Scheduler::catch_up(Sequence& sequence) {
    const int computed = resident_.length(sequence.slot);
    if (sequence.parked || computed >= std::ssize(sequence.reusable())) return;
    const auto match = resident_.find(sequence.request.root, sequence.reusable());
    if (match.length <= computed) return;
    resident_.adopt(sequence.slot, match);
    sequence.skip_to(match.length);
    // Whoever computed those blocks has just saved them. A request for the prompt alone wants to be sure.
    if (sequence.request.max_tokens == 0) return;
    sequence.saved = std::max(sequence.saved, match.length - (match.length % limits_.block_tokens));
}

/// Where two prompts have parted, a third is likely to. A recurrent model keeps its state there.
void Scheduler::note_parting(Sequence& sequence, int common) const {
    if (common >= resident_.length(sequence.slot) + kLeastCheckpointGain) sequence.checkpoints.insert(common);
}

void Scheduler::preempt_youngest() {
    Sequence& youngest = running_.back();
    vacate(youngest);
    youngest.overtaken = kMostOvertaken;
    waiting_.splice(waiting_.begin(), running_, std::prev(running_.end()));
    ++preemptions_;
}

void Scheduler::vacate(Sequence& sequence) {
    exchange_.save_to_end(sequence);
    resident_.release(std::exchange(sequence.slot, -1));
    sequence.parked = false;
}

std::vector<Finished> Scheduler::retire() {
    std::vector<Finished> finished;
    for (Sequences* list : {&running_, &waiting_}) {
        for (auto sequence = list->begin(); sequence != list->end();) {
            if (!sequence->finish) {
                ++sequence;
                continue;
            }
            if (list == &running_) vacate(*sequence);
            finished.push_back(sequence->conclude());
            sequence = list->erase(sequence);
        }
    }
    return finished;
}

int Scheduler::spare_cells() const {
    int spare = resident_.unpinned_cells();
    for (const Sequence& sequence : running_) spare -= sequence.length() - resident_.length(sequence.slot);
    return spare;
}

}  // namespace reame
