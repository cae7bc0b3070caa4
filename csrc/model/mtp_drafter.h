#pragma once

#include <map>

#include "model/model.h"
#include "model/mtp_context.h"
#include "model/mtp_head.h"

namespace reame {

/// A Gemma 4 drafter. It attends to the model's own KV and keeps none, so all it needs of a slot is the
/// hidden row at its end. Nothing is saved: a restored slot has that row again after one pass.
class DrafterHead final : public Head {
public:
    /// Throws unless `drafter` was made for the target's model.
    DrafterHead(std::shared_ptr<const Model> drafter, const Target& target);

    [[nodiscard]] std::span<const float> predict(const HeadQuery& query) override;
    [[nodiscard]] int backlog(const HeadQuery& query) const override;

    void observe(std::span<const BatchEntry> batch) override;
    void share(Slot from, Slot to, int length) override;
    void truncate(Slot slot, int length) override;
    void restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) override;

private:
    struct Line {
        std::map<int, Row> rows;  ///< By position, wherever the slot's last pass gave logits.
        int length = 0;
        std::vector<Step> steps;  ///< The head's own, beyond the slot's end.
    };

    /// The tokens beyond the slot's end, or none if the head cannot guess after them.
    [[nodiscard]] std::span<const Token> ahead(const HeadQuery& query) const;

    std::shared_ptr<const Model> drafter_;
    HeadContext context_;
    std::vector<Line> lines_;
};

}  // namespace reame
