#include "draft/drafter.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace reame {
namespace {

// No pass is so cheap to widen that a longer shot would pay.
constexpr float kLeastChance = 0.05F;

Calibration::Standing standing(const Offer& own, std::span<const Offer> all) {
    auto result = Calibration::Standing::kAlone;
    for (const Offer& other : all) {
        if (other.source == own.source) continue;
        if (other.guess.token == own.guess.token) return Calibration::Standing::kSeconded;
        const bool outmatched = other.guess.matched > own.guess.matched;
        result = std::max(
            result, outmatched ? Calibration::Standing::kOutmatched : Calibration::Standing::kBestMatch);
    }
    return result;
}

/// Gives every offer its chance, and returns the best.
float rate(std::span<Offer> offers) {
    float best = 0;
    for (Offer& offer : offers) {
        offer.standing = standing(offer, offers);
        offer.chance = offer.source->calibration().chance(offer.guess, offer.standing);
        best = std::max(best, offer.chance);
    }
    return best;
}

std::optional<Guess> ask(DraftSource& source, SourceStats& stats, const DraftContext& context, int backlog) {
    const auto start = std::chrono::steady_clock::now();
    auto guess = source.guess(context);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const int left = guess || backlog == 0 ? 0 : source.backlog(context);
    stats.note_guess(taken.count(), backlog - left);
    return guess;
}

}  // namespace

Draft Drafter::draft(const Input& input, const Prices& prices) {
    Draft draft;
    try {
        extend(draft, input, prices);
    } catch (const std::runtime_error&) {
        // A constraint gave up, on a path that the model may never take. If it does, the draw will fail.
        draft.offers.resize(draft.size());
    }
    if (input.constraint != nullptr && draft.size() > 0) input.constraint->rollback(draft.size());
    return draft;
}

void Drafter::extend(Draft& draft, const Input& input, const Prices& prices) {
    Tokens line(input.context.tokens.begin(), input.context.tokens.end());
    DraftContext context = input.context;
    for (float chance = 1; draft.size() < input.longest;) {
        context.tokens = line;
        context.drafted = draft.size();
        auto& offers = draft.offers.emplace_back(gather(input, context, chance, prices));
        chance *= rate(offers);
        if (chance < kLeastChance) break;

        Offer& best = *std::ranges::max_element(offers, {}, &Offer::chance);
        const auto credited =
            std::ranges::find(offers, best.guess.token, [](const Offer& o) { return o.guess.token; });
        Draft::Step step{.chance = chance, .source = credited->source, .proposal = std::nullopt};
        if (input.sampler != nullptr && !best.guess.logits.empty()) {
            if (chance * prices.token <= prices.width) break;
            Proposal proposal = input.sampler->propose(best.guess.logits, line);
            best.guess.token = proposal.token;
            step = {chance, best.source, std::move(proposal)};
            draft.committed = draft.size() + 1;
        } else if (vocabulary_[best.guess.token].ends_generation) {
            break;  // Nothing follows an end, so running one through the model would gain nothing.
        }
        if (input.constraint != nullptr && !input.constraint->advance(best.guess.token)) break;
        line.push_back(best.guess.token);
        draft.tokens.push_back(best.guess.token);
        draft.steps.push_back(std::move(step));
    }
}

std::vector<Offer> Drafter::gather(const Input& input, const DraftContext& context, float chance,
                                   const Prices& prices) {
    std::vector<Offer> offers;
    if (input.constraint != nullptr) {
        if (input.constraint->finished()) return offers;
        if (const Tokens forced = input.constraint->forced(); !forced.empty()) {
            offer(offers, stats_of("grammar"), Guess{.token = forced.front(), .matched = kLongestMatch},
                  nullptr);
        }
    }
    std::vector<std::pair<DraftSource*, int>> costly;
    for (const auto& source : input.sources) {
        SourceStats& its = stats_of(source->name());
        if (const int backlog = source->backlog(context); its.is_free(backlog, prices)) {
            offer(offers, its, ask(*source, its, context, backlog), input.constraint);
        } else {
            costly.emplace_back(source.get(), backlog);
        }
    }
    for (const auto& [source, backlog] : costly) {
        SourceStats& its = stats_of(source->name());
        if (its.is_worth_asking(chance, rate(offers), backlog, input.tokens_left, prices)) {
            offer(offers, its, ask(*source, its, context, backlog), input.constraint);
        }
    }
    return offers;
}

void Drafter::offer(std::vector<Offer>& offers, SourceStats& source, const std::optional<Guess>& guess,
                    Constraint* constraint) const {
    if (!guess || !vocabulary_.contains(guess->token)) return;
    if (constraint != nullptr && !vocabulary_[guess->token].ends_generation) {
        if (!constraint->advance(guess->token)) return;
        constraint->rollback(1);
    }
    offers.push_back({&source, *guess});
}

void Drafter::learn(const Draft& draft, int place, Token truth) {
    if (place >= std::ssize(draft.offers)) return;
    for (const Offer& offer : draft.offers[place]) {
        const bool right = offer.guess.token == truth;
        offer.source->calibration().record(offer.guess, offer.standing, right);
        offer.source->note_outcome(right);
    }
}

void Drafter::observe(double seconds) {
    for (auto& [name, its] : stats_) its.earn(seconds);
}

Experience Drafter::experience() const {
    Experience experience = experience_;
    for (const auto& [name, its] : stats_) its.save(experience);
    return experience;
}

SourceStats& Drafter::stats_of(std::string_view name) {
    const auto found = stats_.find(name);
    if (found != stats_.end()) return found->second;
    return stats_.try_emplace(std::string(name), std::string(name), experience_).first->second;
}

}  // namespace reame
