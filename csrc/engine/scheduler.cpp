#include "engine/scheduler.h"

#include <algorithm>
#include <stdexcept>

#include "engine/concurrency.h"

namespace reame {
namespace {

// Cells kept free for each sequence at admission, so that a newcomer is not preempted straight away.
constexpr int kHeadroom = 32;
// A checkpoint takes a slot and a copy of the state, which fewer tokens than this would not repay.
constexpr int kLeastCheckpointGain = 16;
// Starting a sequence must never have to evict the very slot that it starts from.
constexpr int kSpareSlots = 4;
// The search for what may go ahead ends after so many that do not fit. Each costs a look at every slot.
constexpr int kMostMisfits = 32;

}  // namespace

Scheduler::Scheduler(const Limits& limits, int parallel, Resident& resident, BlockExchange& exchange)
    : limits_(limits),
      parallel_(parallel),
      // A sequence of a recurrent model takes a second slot while its draft is verified.
      most_running_((limits.slots - kSpareSlots) / (limits.rewinds ? 1 : 2)),
      resident_(resident),
      exchange_(exchange) {
    if (parallel < 1 || parallel > most_running_) throw std::invalid_argument("too few slots");
}

void Scheduler::add(Request request) {
    precedence_.greet(request);
    waiting_.emplace_back(std::move(request));
}

void Scheduler::cancel(const Cancel& cancel) {
    for (Sequences* list : {&waiting_, &running_}) {
        const auto found =
            std::ranges::find(*list, cancel.id, [](const Sequence& s) { return s.request.id; });
        if (found == list->end()) continue;
        found->cancel_after = std::min(found->cancel_after, cancel.after);
        if (found->tally.generated >= cancel.after) found->finish = FinishReason::kCancelled;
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
    for (Sequence& sequence : running_) {
        catch_up(sequence);
        exchange_.save_due(sequence);
        if (!ends_prefix(sequence)) continue;
        exchange_.save_to_end(sequence);
        seclude(sequence);
    }
    while (!waiting_.empty()) {
        const auto next = precedence_.next();
        if (!make_way(*next)) {
            lend_room_of(*next);
            break;
        }
        start(next, std::nullopt);
        admit_members_of(next->request.group);
    }
    while (spare_cells() < 0) preempt(running_, std::next(running_.begin(), precedence_.last()));
}

/// They have their turn with the one that has just started, as long as they add nothing to the concurrency.
void Scheduler::admit_members_of(std::uint64_t group) {
    for (auto next = waiting_.cbegin(); next != waiting_.cend();) {
        const auto sequence = next++;
        if (sequence->request.group == group && joins_group(running_, sequence->request) && fits(*sequence))
            start(sequence, std::nullopt);
    }
}

/// What fits goes ahead of a sequence that does not, shortest first. It gives the room back as soon as that
/// lets the other in, so any number may go ahead.
void Scheduler::lend_room_of(const Sequence& blocked) {
    const bool seat_is_free = has_free_seat();
    std::multimap<int, Sequences::const_iterator> by_length;
    for (auto sequence = waiting_.cbegin(); sequence != waiting_.cend(); ++sequence) {
        if (&*sequence != &blocked && !sequence->preempted && (seat_is_free || !takes_seat(*sequence)))
            by_length.emplace(sequence->length(), sequence);
    }
    int misfits = 0;
    for (const auto& [length, sequence] : by_length) {
        if (precedence_.held_back(*sequence)) continue;
        if (fits(*sequence)) {
            start(sequence, blocked.request.id);
        } else if (++misfits == kMostMisfits) {
            return;
        }
    }
}

bool Scheduler::has_free_seat() const {
    return concurrency(running_, [](const Request&) { return true; }) < parallel_;
}

bool Scheduler::takes_seat(const Sequence& sequence) const {
    return !sequence.request.reading && !joins_group(running_, sequence.request);
}

/// It goes by what is in `running_` alone, so that `make_way` can try it with some of those set aside.
bool Scheduler::fits(const Sequence& sequence) const {
    if (running_.empty()) return true;
    if (sequence.request.tier == Tier::kIdle || std::ssize(running_) >= most_running_) return false;
    if (takes_seat(sequence) && !has_free_seat()) return false;

    std::vector<Resident::Match> held;
    int wanted = 0;
    const auto count = [&](const Sequence& each, const Resident::Match& has) {
        held.push_back(has);
        wanted += each.length() - has.length + (each.request.reading ? 0 : kHeadroom);
    };
    count(sequence, resident_.find(sequence.request.root, sequence.reusable()));
    for (const Sequence& each : running_) count(each, {each.slot, resident_.length(each.slot)});
    return resident_.cells_of(held) + wanted <= limits_.cells;
}

/// Preempts what must yield to a sequence until that fits, or nothing if it would not fit even so.
bool Scheduler::make_way(const Sequence& sequence) {
    if (precedence_.held_back(sequence)) return false;
    Sequences aside;
    std::vector<Sequences::const_iterator> places;
    while (!fits(sequence)) {
        const auto yielding = precedence_.yielding_to(sequence.request);
        if (yielding == running_.end()) {
            for (; !places.empty(); places.pop_back()) running_.splice(places.back(), aside, --aside.end());
            return false;
        }
        places.push_back(std::next(yielding));
        aside.splice(aside.end(), running_, yielding);
    }
    while (!aside.empty()) preempt(aside, aside.begin());
    return true;
}

void Scheduler::start(Sequences::const_iterator waiting, std::optional<RequestId> lender) {
    for (auto earlier = waiting_.begin(); earlier != waiting; ++earlier) ++earlier->overtaken;
    running_.splice(running_.end(), waiting_, waiting);
    Sequence& sequence = running_.back();
    sequence.lender = lender;

    const auto match = resident_.find(sequence.request.root, sequence.reusable());
    sequence.slot = resident_.acquire(sequence.request.root, match);
    sequence.skip_to(match.length);
    if (!sequence.admitted) sequence.admitted = Clock::now();
    if (ends_prefix(sequence)) {
        seclude(sequence);  // Whoever made the prefix resident has saved it.
        return;
    }
    note_parting(sequence, match.common);
    int shared = match.common;
    for (Sequence& other : running_) {
        if (&other == &sequence || !may_share(other.request.root, sequence.request.root)) continue;
        const int common = common_prefix(other.reusable(), sequence.reusable());
        note_parting(other, common);
        note_parting(sequence, common);
        const bool same_caller = other.request.group != 0 && other.request.group == sequence.request.group;
        if (!same_caller) shared = std::max(shared, common);
    }
    exchange_.fetch(sequence, shared);
}

void Scheduler::catch_up(Sequence& sequence) {
    const int computed = resident_.length(sequence.slot);
    if (sequence.parked || computed >= std::ssize(sequence.reusable())) return;
    const auto match = resident_.find(sequence.request.root, sequence.reusable());
    if (match.length <= computed) return;
    resident_.adopt(sequence.slot, match);
    sequence.skip_to(match.length);
}

bool Scheduler::ends_prefix(const Sequence& sequence) const {
    return !sequence.secluded && !sequence.parked && resident_.length(sequence.slot) == sequence.prefix();
}

void Scheduler::seclude(Sequence& sequence) {
    resident_.seclude(sequence.slot);
    sequence.secluded = true;
}

/// Where two prompts have parted, a third is likely to. A recurrent model keeps its state there.
void Scheduler::note_parting(Sequence& sequence, int common) const {
    if (common >= resident_.length(sequence.slot) + kLeastCheckpointGain) sequence.checkpoints.insert(common);
}

/// It goes to the head of the queue, but not ahead of its lender.
void Scheduler::preempt(Sequences& from, Sequences::iterator running) {
    const auto lender = precedence_.lender_of(*running);
    waiting_.splice(lender == waiting_.end() ? waiting_.begin() : std::next(lender), from, running);
    exchange_.save_to_resume(*running);
    vacate(*running);
    running->preempted = true;
    ++preemptions_;
}

void Scheduler::vacate(Sequence& sequence) {
    exchange_.save_to_end(sequence);
    resident_.release(std::exchange(sequence.slot, -1));
    sequence.parked = sequence.secluded = false;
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
            const Root unstored = sequence->request.stored ? std::nullopt : sequence->request.root;
            sequence = list->erase(sequence);
            if (unstored) drop_unstored(unstored);
        }
    }
    return finished;
}

/// Such a root only lets a group share its prompt, and nothing of it outlives the group.
void Scheduler::drop_unstored(const Root& root) {
    const auto its = [&](const Sequence& sequence) { return sequence.request.root == root; };
    if (std::ranges::none_of(running_, its) && std::ranges::none_of(waiting_, its)) resident_.clear(root);
}

int Scheduler::spare_cells() const {
    int spare = resident_.unpinned_cells();
    for (const Sequence& sequence : running_) spare -= sequence.length() - resident_.length(sequence.slot);
    return spare;
}

}  // namespace reame
