#include "model/mtp_drafter.h"

#include "model/mtp_weights.h"

namespace reame {
namespace {

std::shared_ptr<const Model> paired(std::shared_ptr<const Model> drafter, const Target& target) {
    check_pairing(*drafter->handle(), *llama_get_model(target.context));
    return drafter;
}

}  // namespace

DrafterHead::DrafterHead(std::shared_ptr<const Model> drafter, const Target& target)
    : drafter_(paired(std::move(drafter), target)), context_(*drafter_, target, 0), lines_(target.slots) {
    // Rows for every token would make Gemma run its upper layers on the whole of a prompt.
    llama_set_embeddings_nextn(target.context, true, /*masked=*/true);
}

std::span<const Token> DrafterHead::ahead(const HeadQuery& query) const {
    if (query.slot < 0 || query.slot >= std::ssize(lines_)) return {};
    const Line& line = lines_[query.slot];
    const bool ready = line.length + 1 + query.drafted == std::ssize(query.tokens);
    if (!ready || !line.rows.contains(line.length - 1)) return {};
    return query.tokens.subspan(line.length);
}

std::span<const float> DrafterHead::predict(const HeadQuery& query) {
    const auto tokens = ahead(query);
    if (tokens.empty()) return {};
    Line& line = lines_[query.slot];
    line.steps.resize(matching_steps(line.steps, tokens.first(tokens.size() - 1)));
    for (const Token token : tokens.subspan(line.steps.size())) {
        // Every step is at the same position, and has a row only if it has logits.
        const HeadContext::Input input{
            token, line.length, line.steps.empty() ? line.rows.at(line.length - 1) : line.steps.back().row};
        if (!context_.run(query.slot, {&input, 1}, /*wants_logits=*/true)) return {};
        line.steps.push_back({token, context_.row()});
    }
    return context_.logits();
}

int DrafterHead::backlog(const HeadQuery& query) const {
    const auto tokens = ahead(query);
    if (tokens.empty()) return 0;
    const auto earlier = tokens.first(tokens.size() - 1);
    return static_cast<int>(earlier.size()) - matching_steps(lines_[query.slot].steps, earlier);
}

void DrafterHead::observe(std::span<const BatchEntry> batch) {
    for (const BatchEntry& entry : batch) lines_[entry.slot] = {};
    for (int i = 0; i < std::ssize(batch); ++i) {
        Line& line = lines_[batch[i].slot];
        line.length = batch[i].position + 1;
        if (batch[i].wants_logits) line.rows[batch[i].position] = context_.target_row(i);
    }
}

void DrafterHead::share(Slot from, Slot to, int length) {
    lines_[to] = lines_[from];
    truncate(to, length);
}

void DrafterHead::truncate(Slot slot, int length) {
    Line& line = lines_[slot];
    line.length = std::min(line.length, length);
    std::erase_if(line.rows, [&](const auto& row) { return row.first >= length; });
    line.steps.clear();
}

void DrafterHead::restore_cells(Slot slot, Range range, std::span<const std::uint8_t> /*saved*/) {
    lines_[slot] = {};
    lines_[slot].length = range.end;
}

}  // namespace reame
