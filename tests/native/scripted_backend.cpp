#include "scripted_backend.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <stdexcept>
#include <utility>

namespace reame {
namespace {

// The favourite's lead over logits spread across [0, 1): greedy always takes it, a warm sampler often.
constexpr float kFavourite = 4;
constexpr double kPassSeconds = 0.018;
constexpr double kTokenSeconds = 0.002;

void require(bool holds, const char* rule) {
    if (!holds) throw std::logic_error(rule);
}

template <typename T>
Bytes to_bytes(const std::vector<T>& values) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
    return {first, first + (values.size() * sizeof(T))};
}

template <typename T>
std::vector<T> from_bytes(std::span<const std::uint8_t> bytes) {
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
}

}  // namespace

ScriptedBackend::ScriptedBackend(Script script) : script_(std::move(script)), lines_(script_.limits.slots) {}

void ScriptedBackend::run(std::span<const BatchEntry> batch) {
    require(!batch.empty() && std::ssize(batch) <= limits().batch_tokens, "a batch is empty or too long");
    require(std::ranges::count(batch, true, &BatchEntry::wants_logits) <= limits().batch_logits,
            "too many logits");
    logits_.clear();
    for (const auto& [token, position, slot, wants_logits] : batch) {
        Line& line = lines_.at(slot);
        require(vocabulary().contains(token), "a token is unknown");
        require(limits().rewinds || line.state == position, "the recurrent state is not at this position");
        append(line, {position, token});
        ++line.state;
        logits_.push_back(wants_logits ? predict(line) : std::vector<float>{});
    }
    passes_.push_back(static_cast<int>(batch.size()));
    if (std::exchange(fail_next_, false)) throw std::runtime_error("the pass failed, as scripted");
}

double ScriptedBackend::pass_seconds(double /*measured*/) const {
    return kPassSeconds + (kTokenSeconds * passes_.back());
}

std::span<const float> ScriptedBackend::logits(int entry) {
    require(!logits_.at(entry).empty(), "that entry has no logits");
    return logits_[entry];
}

void ScriptedBackend::share(Slot from, Slot to, int length) {
    const Line& source = lines_.at(from);
    require(lines_.at(to).cells.empty() && length <= std::ssize(source.cells), "there is nothing to share");
    lines_[to] = {.cells = {source.cells.begin(), source.cells.begin() + length}, .state = source.state};
}

void ScriptedBackend::truncate(Slot slot, int length) {
    Line& line = lines_.at(slot);
    require(length <= std::ssize(line.cells) && (limits().rewinds || length == 0),
            "this model cannot rewind");
    line.cells.resize(length);
    line.state = length;
}

Bytes ScriptedBackend::save_cells(Slot slot, Range range) {
    require(range.size() > 0 && range.size() <= limits().block_tokens, "a block is empty or too long");
    std::vector<Cell> cells;
    for (int position = range.begin; position < range.end; ++position) {
        cells.push_back(lines_.at(slot).cells.at(position)->cell);
    }
    return to_bytes(cells);
}

bool ScriptedBackend::restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) {
    const auto cells = from_bytes<Cell>(saved);
    if (cells.empty() || cells.front().position > range.begin || cells.back().position < range.end - 1)
        return false;
    for (const Cell& cell : cells) {
        if (cell.position >= range.begin && cell.position < range.end) append(lines_.at(slot), cell);
    }
    lines_[slot].state = 0;
    return true;
}

Bytes ScriptedBackend::save_state(Slot slot) { return to_bytes(std::vector{lines_.at(slot).state}); }

bool ScriptedBackend::restore_state(Slot slot, std::span<const std::uint8_t> saved) {
    if (saved.size() != sizeof(int)) return false;
    lines_.at(slot).state = from_bytes<int>(saved).front();
    return true;
}

int ScriptedBackend::used_cells() const { return static_cast<int>(ledger_.use_count()) - 1; }

void ScriptedBackend::append(Line& line, Cell cell) const {
    require(cell.position == std::ssize(line.cells), "a slot's positions have a gap or a double");
    require(used_cells() < limits().cells, "the KV memory is full");
    line.cells.push_back(std::make_shared<const Held>(Held{cell, ledger_}));
}

std::vector<float> ScriptedBackend::predict(const Line& line) const {
    const std::size_t length = line.cells.size();
    const std::size_t remembered =
        script_.memory == 0 ? length : std::min<std::size_t>(length, script_.memory);
    std::uint64_t hash = 0;
    for (const auto& held : std::span(line.cells).last(remembered)) {
        hash = (hash + static_cast<std::uint64_t>(held->cell.token) + 1) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32U;
    }

    std::minstd_rand random(static_cast<std::uint32_t>(hash));
    std::vector<float> logits(vocabulary().entries.size());
    for (float& logit : logits)
        logit = static_cast<float>(random()) / static_cast<float>(std::minstd_rand::max());
    logits.at(length < script_.tokens.size() ? script_.tokens[length] : hash % logits.size()) = kFavourite;
    return logits;
}

}  // namespace reame
