#include "engine/batch.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace reame {
namespace {

constexpr int kMostPassedOver = 4;

bool computes_for(const Demand& leader, const Demand& follower) {
    return may_share(leader.root, follower.root) &&
           common_prefix(leader.tokens, follower.tokens.first(follower.reusable)) >
               std::max(leader.computed, follower.computed);
}

void add(Batch& batch, std::size_t index, const Demand& demand, int count) {
    const bool samples = demand.generates && count == demand.pending();
    const auto draft = samples ? demand.draft : std::span<const Token>{};
    batch.shares.push_back({.demand = index,
                            .first_entry = static_cast<int>(batch.entries.size()),
                            .tokens = count,
                            .drafted = static_cast<int>(draft.size()),
                            .samples = samples});

    int position = demand.computed;
    for (const Token token : demand.tokens.subspan(demand.computed, count)) {
        batch.entries.push_back({token, position, demand.slot, demand.scores && position >= demand.reusable});
        ++position;
    }
    batch.entries.back().wants_logits |= samples;
    for (const Token token : draft) batch.entries.push_back({token, position++, demand.slot, true});
}

}  // namespace

Batch assemble_batch(std::span<const Demand> demands, int prefill_tokens, int spare_logits) {
    std::vector<std::size_t> order(demands.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) {
        const Demand& demand = demands[index];
        const int overdue = demand.passed_over >= kMostPassedOver ? demand.passed_over : 0;
        return std::tuple(demand.pending() > 1, -overdue, demand.pending(), index);
    });

    Batch batch;
    for (const std::size_t index : order) {
        const Demand& demand = demands[index];
        if (demand.pending() == 1) {
            add(batch, index, demand, 1);
            continue;
        }
        const int unscored = (demand.scores ? demand.reusable : demand.stop) - demand.computed;
        const int count =
            std::min({demand.stop - demand.computed, prefill_tokens, unscored + 1 + spare_logits});
        const auto leads = [&](const Batch::Share& share) {
            return computes_for(demands[share.demand], demand);
        };
        if (count > 0 && std::ranges::none_of(batch.shares, leads)) {
            add(batch, index, demand, count);
            prefill_tokens -= count;
            spare_logits -= std::max(0, count - unscored - 1);
            batch.first_prompt = batch.first_prompt.value_or(index);
        }
    }
    return batch;
}

}  // namespace reame
