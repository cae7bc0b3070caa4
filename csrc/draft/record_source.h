#pragma once

#include <memory>

#include "draft/source.h"
#include "draft/spelling.h"

namespace reame {

/// Guesses how a field of a record ends and which key comes next, from the last record that had this key.
/// An exact match cannot, since the new value lies in between.
class RecordSource final : public DraftSource {
public:
    explicit RecordSource(std::shared_ptr<const Spelling> spelling) : spelling_(std::move(spelling)) {}

    [[nodiscard]] std::string_view name() const override { return "record"; }
    [[nodiscard]] std::optional<Guess> guess(const DraftContext& context) override;

private:
    std::shared_ptr<const Spelling> spelling_;
};

}  // namespace reame
