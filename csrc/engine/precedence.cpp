#include "engine/precedence.h"

#include <algorithm>
#include <tuple>

#include "engine/concurrency.h"

namespace reame {
namespace {

// How far into the queue to look for a cached prompt, and how often a request can be passed over for one.
constexpr int kLookahead = 32;
constexpr int kMostOvertaken = 8;

/// Priority is no more foreground than the default.
Tier ground(const Request& request) { return std::min(request.tier, Tier::kDefault); }

}  // namespace

// A tenant that comes back starts level with the others: it has saved up nothing, and owes nothing.
void Precedence::greet(const Request& request) {
    std::erase_if(tokens_, [&](const auto& account) {
        const auto its = [&](const Sequence& sequence) { return sequence.request.tenant == account.first; };
        return std::ranges::none_of(running_, its) && std::ranges::none_of(waiting_, its);
    });
    const auto least =
        std::ranges::min_element(tokens_, {}, [](const auto& account) { return account.second; });
    tokens_.try_emplace(request.tenant, least == tokens_.end() ? 0 : least->second);
}

Sequences::const_iterator Precedence::next() const {
    std::map<std::string_view, std::pair<int, std::int64_t>> served;
    for (const auto& [tenant, tokens] : tokens_) served[tenant] = {concurrency_of(tenant), tokens};
    const auto standing = [&](const Sequence& sequence) {
        const Request& request = sequence.request;
        return std::tuple(crowded(sequence), -static_cast<int>(ground(request)), served.at(request.tenant),
                          -static_cast<int>(request.tier));
    };

    const auto oldest = std::ranges::min_element(waiting_, {}, standing);
    if (oldest->preempted || oldest->overtaken >= kMostOvertaken) return oldest;
    auto best = oldest;
    int best_length = -1;
    int seen = 0;
    for (auto sequence = oldest; sequence != waiting_.end() && seen < kLookahead; ++sequence) {
        if (sequence->request.tenant != oldest->request.tenant || standing(*sequence) != standing(*oldest))
            continue;
        ++seen;
        if (const int length = resident_.find(sequence->request.root, sequence->reusable()).length;
            length > best_length) {
            best = sequence;
            best_length = length;
        }
    }
    return best;
}

Sequences::const_iterator Precedence::yielding_to(const Request& request) const {
    const int own = concurrency_of(request.tenant);
    const bool shut_out = sequences_of(request.tenant) == 0;
    const auto yields = [&](const Sequence& sequence) {
        const Request& other = sequence.request;
        if (outranks(request, other)) return true;
        if (ground(other) != ground(request)) return false;
        if (lender_of(sequence) != waiting_.end()) return true;
        // With a lead of only one, the two tenants would preempt each other for ever.
        if (concurrency_of(other.tenant) >= own + 2) return true;
        // The members of one group take one seat, and may yet hold every cell.
        return shut_out && !other.reading && sequences_of(other.tenant) >= 2;
    };
    auto found = running_.end();
    for (auto sequence = running_.begin(); sequence != running_.end(); ++sequence) {
        if ((found == running_.end() || sequence->request.tier <= found->request.tier) && yields(*sequence))
            found = sequence;
    }
    return found;
}

// The least urgent, then that of the tenant with the most sequences, then the youngest.
std::ptrdiff_t Precedence::last() const {
    auto found = running_.begin();
    for (auto sequence = found; sequence != running_.end(); ++sequence) {
        const Request& request = sequence->request;
        if (outranks(request, found->request)) continue;
        if (outranks(found->request, request) ||
            sequences_of(request.tenant) >= sequences_of(found->request.tenant))
            found = sequence;
    }
    return std::distance(running_.begin(), found);
}

Sequences::const_iterator Precedence::lender_of(const Sequence& sequence) const {
    if (!sequence.lender) return waiting_.end();
    return std::ranges::find(waiting_, *sequence.lender,
                             [](const Sequence& each) { return each.request.id; });
}

bool Precedence::sits_out(const Sequence& sequence) const {
    // An answer that someone is reading goes on. It adds little to a pass.
    if (ground(sequence.request) == Tier::kDefault && sequence.tally.generated > 0) return false;
    return std::ranges::any_of(
        running_, [&](const Sequence& other) { return outranks(other.request, sequence.request); });
}

bool Precedence::held_back(const Sequence& sequence) const {
    return crowded(sequence) || (sequence.request.tier < Tier::kDefault && sits_out(sequence));
}

/// Whether a waiting sequence that reads is held back by those that run already. Others go ahead of it.
bool Precedence::crowded(const Sequence& sequence) const {
    const Request& request = sequence.request;
    if (!request.reading) return false;
    int rivals = 0;
    int pending = 0;
    for (const Sequence& other : running_) {
        if (!outranks(request, other.request)) ++rivals;
        if (!other.request.reading || request.group == 0 || other.request.group != request.group) continue;
        if (!other.secluded) return true;  // It is getting the prefix for the whole group.
        pending += other.length() - resident_.length(other.slot);
    }
    // More rows than fill a pass would only hold cells.
    if (pending >= room_.tokens) return true;
    // The last slot is for a request that generates, or for a tenant that has none.
    return rivals >= std::max(1, room_.sequences - 1) && sequences_of(request.tenant) > 0;
}

int Precedence::concurrency_of(const std::string& tenant) const {
    return concurrency(running_, [&](const Request& request) { return request.tenant == tenant; });
}

std::ptrdiff_t Precedence::sequences_of(const std::string& tenant) const {
    return std::ranges::count_if(running_,
                                 [&](const Sequence& each) { return each.request.tenant == tenant; });
}

}  // namespace reame
