#include "model/mtp_built_in.h"

#include <cstring>
#include <utility>

#include "model/runtime.h"

namespace reame {
namespace {

// Enough tokens for a pass to cost little for each, few enough that a guess never waits long for them.
constexpr int kMostOwed = 32;
// How far beyond a slot's end the head goes: tokens accepted but not yet in the slot, and then a draft.
constexpr int kMostSteps = 128;

}  // namespace

BuiltInHead::BuiltInHead(const Model& weights, const Target& target)
    : context_(weights, target, target.parallel * kMostSteps), lines_(target.slots), passes_(target.slots) {
    llama_set_embeddings_nextn(target.context, true, /*masked=*/false);
}

std::span<const Token> BuiltInHead::ahead(const HeadQuery& query) const {
    if (query.slot < 0 || query.slot >= std::ssize(lines_)) return {};
    const Line& line = lines_[query.slot];
    const auto lag = std::ssize(query.tokens) - query.drafted - 1 - line.length;
    if (!line.last_row || lag < 0) return {};
    const auto tokens = query.tokens.subspan(line.length);
    if (tokens.size() > kMostSteps || std::ssize(known_steps(query.slot, tokens)) < lag) return {};
    return tokens;
}

std::span<const Step> BuiltInHead::known_steps(Slot slot, std::span<const Token> tokens) const {
    const Pass& pass = passes_[slot];
    if (pass.before != lines_[slot].last_row) return {};
    return std::span(pass.steps).first(matching_steps(pass.steps, tokens));
}

std::span<const float> BuiltInHead::predict(const HeadQuery& query) {
    const auto tokens = ahead(query);
    if (tokens.empty()) return {};
    const Slot slot = query.slot;
    Line& line = lines_[slot];
    const auto known = known_steps(slot, tokens);
    keep_steps(slot, matching_steps(line.steps, tokens.first(tokens.size() - 1)));

    // Tokens go through the head together for as long as the row before each is known.
    auto inputs = std::exchange(line.owed, {});
    for (auto i = std::ssize(line.steps); i < std::ssize(tokens); ++i) {
        const bool is_known = i < std::ssize(known);
        const bool is_last = i + 1 == std::ssize(tokens);
        inputs.push_back(
            {tokens[i], line.length + static_cast<int>(i), i == 0 ? line.last_row : line.steps.back().row});
        line.steps.push_back({tokens[i], is_known ? known[i].row : nullptr});
        if (is_known && !is_last) continue;
        if (!context_.run(slot, std::exchange(inputs, {}), is_last)) {
            keep_steps(slot, 0);
            return {};
        }
        if (!is_known) line.steps.back().row = context_.row();
    }
    return context_.logits();
}

int BuiltInHead::backlog(const HeadQuery& query) const {
    const auto tokens = ahead(query);
    if (tokens.empty()) return 0;
    const Line& line = lines_[query.slot];
    const auto earlier = tokens.first(tokens.size() - 1);
    return static_cast<int>(line.owed.size() + earlier.size()) - matching_steps(line.steps, earlier);
}

void BuiltInHead::observe(std::span<const BatchEntry> batch) {
    for (Slot slot = 0; slot < std::ssize(lines_); ++slot) keep_steps(slot, 0);
    for (const BatchEntry& entry : batch) passes_[entry.slot] = {lines_[entry.slot].last_row, {}};
    for (int i = 0; i < std::ssize(batch); ++i) {
        const BatchEntry& entry = batch[i];
        Line& line = lines_[entry.slot];
        line.owed.push_back({entry.token, entry.position, line.last_row});
        line.length = entry.position + 1;
        line.last_row = context_.target_row(i);
        passes_[entry.slot].steps.push_back({entry.token, line.last_row});
    }
    for (const BatchEntry& entry : batch) {
        if (lines_[entry.slot].owed.size() > kMostOwed) settle(entry.slot);
    }
}

void BuiltInHead::share(Slot from, Slot to, int length) {
    settle(from);  // Or each slot would make cells of its own, beyond the budget.
    llama_memory_seq_cp(memory(), from, to, 0, length);
    lines_[to].length = length;
    lines_[to].last_row = length == lines_[from].length ? lines_[from].last_row : nullptr;
}

void BuiltInHead::truncate(Slot slot, int length) {
    if (length > 0) return;  // The model is recurrent, so that was no shorter than the slot.
    llama_memory_seq_rm(memory(), slot, -1, -1);
    lines_[slot] = {};
}

Bytes BuiltInHead::save_cells(Slot slot, Range range) {
    settle(slot);
    const int scratch = context_.scratch();
    llama_memory_seq_cp(memory(), slot, scratch, range.begin, range.end);
    Bytes saved(llama_state_seq_get_size(context_.get(), scratch));
    saved.resize(llama_state_seq_get_data(context_.get(), saved.data(), saved.size(), scratch));
    llama_memory_seq_rm(memory(), scratch, -1, -1);
    forget_llama_error();
    return saved;
}

void BuiltInHead::restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) {
    keep_steps(slot, 0);
    settle(slot);
    const int scratch = context_.scratch();
    if (llama_state_seq_set_data(context_.get(), saved.data(), saved.size(), scratch) != 0) {
        llama_memory_seq_cp(memory(), scratch, slot, range.begin, range.end);
    }
    llama_memory_seq_rm(memory(), scratch, -1, -1);
    forget_llama_error();
    lines_[slot].length = range.end;
    lines_[slot].last_row = nullptr;
}

Bytes BuiltInHead::save_state(Slot slot) {
    const Row& row = lines_[slot].last_row;
    if (!row) return {};
    Bytes saved(row->size() * sizeof(float));
    std::memcpy(saved.data(), row->data(), saved.size());
    return saved;
}

void BuiltInHead::restore_state(Slot slot, std::span<const std::uint8_t> saved) {
    keep_steps(slot, 0);
    lines_[slot].last_row = nullptr;
    std::vector<float> row(context_.row_size());
    if (saved.size() != row.size() * sizeof(float)) return;
    std::memcpy(row.data(), saved.data(), saved.size());
    lines_[slot].last_row = std::make_shared<const std::vector<float>>(std::move(row));
}

void BuiltInHead::keep_steps(Slot slot, int count) {
    Line& line = lines_[slot];
    if (count == std::ssize(line.steps)) return;
    llama_memory_seq_rm(memory(), slot, line.length + count, -1);
    line.steps.resize(count);
}

void BuiltInHead::settle(Slot slot) {
    context_.run(slot, std::exchange(lines_[slot].owed, {}), /*wants_logits=*/false);
}

}  // namespace reame
