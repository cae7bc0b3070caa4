#pragma once

#include <map>
#include <memory>
#include <optional>

#include "model/backend.h"

namespace reame {

struct Script {
    Vocabulary vocabulary;
    Limits limits;
    /// The token to favour at each position. Beyond these, the favourite is a hash of the context.
    Tokens tokens;
    /// How many of the last tokens that hash covers; zero for all. A short memory repeats itself.
    int memory = 0;
};

/// A `Backend` without a model, for testing the layers above. Its logits and states are a function of what a
/// slot really holds, and it throws wherever llama.cpp would fail or silently go wrong.
class ScriptedBackend final : public Backend {
public:
    explicit ScriptedBackend(Script script);

    [[nodiscard]] const Limits& limits() const override { return script_.limits; }
    [[nodiscard]] const Vocabulary& vocabulary() const override { return script_.vocabulary; }

    void run(std::span<const BatchEntry> batch) override;
    [[nodiscard]] double pass_seconds(double measured) const override;
    [[nodiscard]] std::span<const float> logits(int entry) override;
    void read(std::span<const BatchEntry> batch, std::span<const int> layers) override;
    [[nodiscard]] std::span<const float> state(int entry, int layer) const override;
    void share(Slot from, Slot to, int length) override;
    void truncate(Slot slot, int length) override;
    [[nodiscard]] Bytes save_cells(Slot slot, Range range) override;
    [[nodiscard]] bool restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) override;
    [[nodiscard]] Bytes save_state(Slot slot) override;
    [[nodiscard]] bool restore_state(Slot slot, std::span<const std::uint8_t> saved) override;

    /// The width of every pass so far.
    [[nodiscard]] const std::vector<int>& passes() const { return passes_; }
    /// The highest layer of every pass that read.
    [[nodiscard]] const std::vector<int>& depths() const { return depths_; }
    [[nodiscard]] int used_cells() const;
    void fail_next_pass() { fail_next_ = true; }

private:
    struct Cell {
        int position;
        Token token;
    };

    /// A cell in memory. Each holds a reference to the ledger, which so counts them.
    struct Held {
        Cell cell;
        std::shared_ptr<int> ledger;
    };

    struct Line {
        std::vector<std::shared_ptr<const Held>> cells;
        int state = 0;             ///< How many tokens the recurrent state has seen.
        std::optional<int> depth;  ///< How many layers it has, once it has been read.
    };

    void extend(const BatchEntry& entry);
    void count_pass(std::span<const BatchEntry> batch);
    void append(Line& line, Cell cell) const;
    [[nodiscard]] std::vector<float> hidden_state(const Line& line, int position, int layer) const;
    [[nodiscard]] std::vector<float> predict(const Line& line) const;

    Script script_;
    std::shared_ptr<int> ledger_ = std::make_shared<int>();
    std::vector<Line> lines_;
    std::vector<std::vector<float>> logits_;
    std::map<std::pair<int, int>, std::vector<float>> states_;  ///< By entry and layer.
    std::vector<int> passes_;
    std::vector<int> depths_;
    bool fail_next_ = false;
};

}  // namespace reame
