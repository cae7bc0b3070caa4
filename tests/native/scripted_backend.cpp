#include "scripted_backend.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>
#include <utility>

namespace reame {
namespace {

// The favourite's lead over logits spread across [0, 1): greedy always takes it, a warm sampler often.
constexpr float kFavourite = 4;
constexpr float kFading = 0.7F;
constexpr float kTrace = 0.01F;
constexpr double kPassSeconds = 0.018;
constexpr double kTokenSeconds = 0.002;

void require(bool holds, const char* rule) {
    if (!holds) throw std::logic_error(rule);
}

std::uint64_t mix(std::uint64_t hash, int value) {
    hash = (hash + static_cast<std::uint64_t>(value) + 1) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32U);
}

/// Adds the direction that a hash stands for, which is plus or minus `weight` in each dimension.
void add_direction(std::span<float> state, std::uint64_t hash, float weight) {
    for (float& value : state) {
        hash = mix(hash, 0);
        value += (hash >> 63U) != 0 ? weight : -weight;
    }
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
    require(limits().causal, "an encoder can only read");
    require(std::ranges::count(batch, true, &BatchEntry::wants_logits) <= limits().batch_logits,
            "too many logits");
    logits_.clear();
    states_.clear();
    for (const BatchEntry& entry : batch) {
        require(!lines_.at(entry.slot).depth, "the slot lacks its upper layers");
        extend(entry);
        logits_.push_back(entry.wants_logits ? predict(lines_[entry.slot]) : std::vector<float>{});
    }
    count_pass(batch);
}

void ScriptedBackend::read(std::span<const BatchEntry> batch, std::span<const int> layers) {
    require(!layers.empty() && std::ranges::is_sorted(layers) && layers.front() >= 1 &&
                layers.back() <= limits().layers,
            "there are no such layers");
    logits_.clear();
    states_.clear();
    for (const BatchEntry& entry : batch) {
        require(limits().causal || !lines_.at(entry.slot).depth, "an encoder's text is in two passes");
        extend(entry);
    }
    for (int index = 0; index < std::ssize(batch); ++index) {
        Line& line = lines_[batch[index].slot];
        line.depth = std::min(line.depth.value_or(layers.back()), layers.back());
        for (const int layer : layers) {
            if (layer <= line.depth)
                states_[{index, layer}] = hidden_state(line, batch[index].position, layer);
        }
    }
    depths_.push_back(layers.back());
    count_pass(batch);
}

std::span<const float> ScriptedBackend::state(int entry, int layer) const {
    return states_.at({entry, layer});
}

void ScriptedBackend::extend(const BatchEntry& entry) {
    Line& line = lines_.at(entry.slot);
    require(vocabulary().contains(entry.token), "a token is unknown");
    require(limits().rewinds || line.state == entry.position, "the recurrent state is not at this position");
    append(line, {entry.position, entry.token});
    ++line.state;
}

void ScriptedBackend::count_pass(std::span<const BatchEntry> batch) {
    require(!batch.empty() && std::ssize(batch) <= limits().batch_tokens, "a batch is empty or too long");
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
    require(!source.depth, "the slot lacks its upper layers");
    lines_[to] = {
        .cells = {source.cells.begin(), source.cells.begin() + length}, .state = source.state, .depth = {}};
}

void ScriptedBackend::truncate(Slot slot, int length) {
    Line& line = lines_.at(slot);
    require(length <= std::ssize(line.cells) && (limits().rewinds || length == 0),
            "this model cannot rewind");
    line.cells.resize(length);
    line.state = length;
    if (length == 0) line.depth.reset();
}

Bytes ScriptedBackend::save_cells(Slot slot, Range range) {
    require(range.size() > 0 && range.size() <= limits().block_tokens, "a block is empty or too long");
    require(!lines_.at(slot).depth, "the slot lacks its upper layers");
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

/// It shows the token and, ever more faintly, those before it: two more in each layer. An encoder's shows
/// those after it too. A trace of the whole context gives away any cell that is wrong.
std::vector<float> ScriptedBackend::hidden_state(const Line& line, int position, int layer) const {
    const int end = limits().causal ? position + 1 : static_cast<int>(line.cells.size());
    std::vector<float> state(limits().width);
    std::uint64_t context = 0;
    for (int other = 0; other < end; ++other) {
        const Token token = line.cells[other]->cell.token;
        context = mix(context, token);
        if (const int distance = std::abs(position - other); distance <= 2 * layer) {
            add_direction(state, mix(mix(mix(0, layer), position - other), token),
                          std::pow(kFading, distance));
        }
    }
    add_direction(state, context, kTrace);
    return state;
}

std::vector<float> ScriptedBackend::predict(const Line& line) const {
    const std::size_t length = line.cells.size();
    const std::size_t remembered =
        script_.memory == 0 ? length : std::min<std::size_t>(length, script_.memory);
    std::uint64_t hash = 0;
    for (const auto& held : std::span(line.cells).last(remembered)) hash = mix(hash, held->cell.token);

    std::minstd_rand random(static_cast<std::uint32_t>(hash));
    std::vector<float> logits(vocabulary().entries.size());
    for (float& logit : logits)
        logit = static_cast<float>(random()) / static_cast<float>(std::minstd_rand::max());
    logits.at(length < script_.tokens.size() ? script_.tokens[length] : hash % logits.size()) = kFavourite;
    return logits;
}

}  // namespace reame
