#pragma once

#include <memory>

#include "sampling/constraint.h"

namespace reame {

/// Requires some tokens, and then hands the text to another constraint.
class Preceded final : public Constraint {
public:
    Preceded(Tokens lead, std::shared_ptr<Constraint> inner)
        : lead_(std::move(lead)), inner_(std::move(inner)) {}

    void mask(std::span<float> logits) override;
    [[nodiscard]] bool advance(Token token) override;
    void rollback(int count) override;
    [[nodiscard]] Tokens forced() override;
    [[nodiscard]] bool finished() override { return !in_lead() && inner_->finished(); }

private:
    [[nodiscard]] bool in_lead() const { return advances_ < std::ssize(lead_); }

    Tokens lead_;
    std::shared_ptr<Constraint> inner_;
    int advances_ = 0;
};

}  // namespace reame
