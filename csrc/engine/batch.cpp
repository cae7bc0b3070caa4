#include "engine/batch.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace reame {
namespace {

constexpr int kMostPassedOver = 4;

bool computes_for(const BatchInput& leader, const BatchInput& follower) {
    return may_share(leader.root, follower.root) &&
           common_prefix(leader.tokens, follower.tokens.first(follower.reusable)) >
               std::max(leader.computed, follower.computed);
}

void add(Batch& batch, std::size_t index, const BatchInput& input, int count) {
    const bool samples = input.generates && count == input.pending();
    const auto draft = samples ? input.draft : std::span<const Token>{};
    auto& entries = input.reads ? batch.read_entries : batch.entries;
    auto& shares = input.reads ? batch.read_shares : batch.shares;
    shares.push_back({.input = index,
                      .first_entry = static_cast<int>(entries.size()),
                      .tokens = count,
                      .drafted = static_cast<int>(draft.size()),
                      .samples = samples});

    int position = input.computed;
    for (const Token token : input.tokens.subspan(input.computed, count)) {
        entries.push_back({token, position, input.slot, input.scores && position >= input.reusable});
        ++position;
    }
    entries.back().wants_logits |= samples;
    for (const Token token : draft) entries.push_back({token, position++, input.slot, true});
}

}  // namespace

Batch assemble_batch(std::span<const BatchInput> inputs, int prefill_tokens, int spare_logits) {
    std::vector<std::size_t> order(inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) {
        const BatchInput& input = inputs[index];
        const int overdue = input.passed_over >= kMostPassedOver ? input.passed_over : 0;
        return std::tuple(input.pending() > 1, -overdue, input.pending(), index);
    });

    Batch batch;
    for (const std::size_t index : order) {
        const BatchInput& input = inputs[index];
        if (input.pending() == 1 && !input.whole) {
            add(batch, index, input, 1);
            continue;
        }
        if (input.whole) {
            // The first goes in however long it is, or it never would.
            if (batch.first_prompt && input.pending() > prefill_tokens) continue;
            add(batch, index, input, input.pending());
            prefill_tokens -= input.pending();
            batch.first_prompt = batch.first_prompt.value_or(index);
            continue;
        }
        const int unscored = (input.scores ? input.reusable : input.stop) - input.computed;
        const int count =
            std::min({input.stop - input.computed, prefill_tokens, unscored + 1 + spare_logits});
        const auto leads = [&](const Batch::Share& share) {
            return computes_for(inputs[share.input], input);
        };
        if (count > 0 && std::ranges::none_of(batch.shares, leads)) {
            add(batch, index, input, count);
            prefill_tokens -= count;
            spare_logits -= std::max(0, count - unscored - 1);
            batch.first_prompt = batch.first_prompt.value_or(index);
        }
    }
    return batch;
}

}  // namespace reame
