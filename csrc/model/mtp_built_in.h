#pragma once

#include "model/mtp_context.h"
#include "model/mtp_head.h"

namespace reame {

/// Qwen3.5's head: one more attention layer in the model's file. It has a KV cell of its own for every
/// token, made of that token and the model's hidden row before it, and shared as the model's cells are.
///
/// Cells are made late, together with the next guess or many at once, so that a head which is not
/// asked costs little. One that could not be made or restored is left out, and guesses go on without it.
class BuiltInHead final : public Head {
public:
    BuiltInHead(const Model& weights, const Target& target);

    [[nodiscard]] std::span<const float> predict(const HeadQuery& query) override;
    [[nodiscard]] int backlog(const HeadQuery& query) const override;

    void observe(std::span<const BatchEntry> batch) override;
    void share(Slot from, Slot to, int length) override;
    void truncate(Slot slot, int length) override;
    [[nodiscard]] Bytes save_cells(Slot slot, Range range) override;
    void restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) override;
    [[nodiscard]] Bytes save_state(Slot slot) override;
    void restore_state(Slot slot, std::span<const std::uint8_t> saved) override;

private:
    struct Line {
        int length = 0;
        Row last_row;
        std::vector<HeadContext::Input> owed;  ///< The slot's last tokens, which have no cells yet.
        std::vector<Step> steps;               ///< Beyond the slot's end. Each has a cell.
    };

    /// A slot's last pass. It outlives the slot's clearing, because a rejected draft sends the slot
    /// back to where the pass began, and the rows of the accepted tokens are still good.
    struct Pass {
        Row before;  ///< The pass continues the line that ends in this very row, and no other.
        std::vector<Step> steps;
    };

    /// The tokens beyond the slot's end, or none if the head cannot guess after them.
    [[nodiscard]] std::span<const Token> ahead(const HeadQuery& query) const;
    /// The model's own steps on the first of those tokens, as far as it has taken them.
    [[nodiscard]] std::span<const Step> known_steps(Slot slot, std::span<const Token> tokens) const;
    void keep_steps(Slot slot, int count);
    void settle(Slot slot);
    [[nodiscard]] llama_memory_t memory() const { return llama_get_memory(context_.get()); }

    HeadContext context_;
    std::vector<Line> lines_;
    std::vector<Pass> passes_;
};

}  // namespace reame
