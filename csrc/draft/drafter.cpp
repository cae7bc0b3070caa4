#include "draft/drafter.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace reame {
namespace {

// No pass is so cheap to widen that a longer shot would pay.
constexpr float kLeastChance = 0.05F;

Odds::Standing standing(const Offer& own, std::span<const Offer> all) {
    auto result = Odds::Standing::kAlone;
    for (const Offer& other : all) {
        if (other.source == own.source) continue;
        if (other.guess.token == own.guess.token) return Odds::Standing::kSeconded;
        const bool outmatched = other.guess.matched > own.guess.matched;
        result = std::max(result, outmatched ? Odds::Standing::kOutmatched : Odds::Standing::kBestMatch);
    }
    return result;
}

/// Gives every offer its chance, and returns the best.
float rate(std::span<Offer> offers) {
    float best = 0;
    for (Offer& offer : offers) {
        offer.standing = standing(offer, offers);
        offer.chance = offer.source->odds().chance(offer.guess, offer.standing);
        best = std::max(best, offer.chance);
    }
    return best;
}

std::optional<Guess> ask(DraftSource& source, SourceRecord& record, const Context& context, int backlog) {
    const auto start = std::chrono::steady_clock::now();
    auto guess = source.guess(context);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const int left = guess || backlog == 0 ? 0 : source.backlog(context);
    record.note_guess(taken.count(), backlog - left);
    return guess;
}

}  // namespace

Draft Drafter::draft(const Task& task, const Prices& prices) {
    Draft draft;
    try {
        extend(draft, task, prices);
    } catch (const std::runtime_error&) {
        // A constraint gave up, on a path that the model may never take. If it does, the draw will fail.
        draft.offers.resize(draft.size());
    }
    if (task.constraint != nullptr && draft.size() > 0) task.constraint->rollback(draft.size());
    return draft;
}

void Drafter::extend(Draft& draft, const Task& task, const Prices& prices) {
    Tokens line(task.context.tokens.begin(), task.context.tokens.end());
    Context context = task.context;
    for (float chance = 1; draft.size() < task.longest;) {
        context.tokens = line;
        context.drafted = draft.size();
        auto& offers = draft.offers.emplace_back(gather(task, context, chance, prices));
        chance *= rate(offers);
        if (chance < kLeastChance) break;

        Offer& best = *std::ranges::max_element(offers, {}, &Offer::chance);
        const auto credited =
            std::ranges::find(offers, best.guess.token, [](const Offer& o) { return o.guess.token; });
        Draft::Step step{.chance = chance, .source = credited->source, .proposal = std::nullopt};
        if (task.sampler != nullptr && !best.guess.logits.empty()) {
            if (chance * prices.token <= prices.width) break;
            Proposal proposal = task.sampler->propose(best.guess.logits, line);
            best.guess.token = proposal.token;
            step = {chance, best.source, std::move(proposal)};
            draft.committed = draft.size() + 1;
        } else if (vocabulary_[best.guess.token].ends_generation) {
            break;  // Nothing follows an end, so running one through the model would gain nothing.
        }
        if (task.constraint != nullptr && !task.constraint->advance(best.guess.token)) break;
        line.push_back(best.guess.token);
        draft.tokens.push_back(best.guess.token);
        draft.steps.push_back(std::move(step));
    }
}

std::vector<Offer> Drafter::gather(const Task& task, const Context& context, float chance,
                                   const Prices& prices) {
    std::vector<Offer> offers;
    if (task.constraint != nullptr) {
        if (task.constraint->finished()) return offers;
        if (const Tokens forced = task.constraint->forced(); !forced.empty()) {
            offer(offers, record("grammar"), Guess{.token = forced.front(), .matched = kLongestMatch},
                  nullptr);
        }
    }
    std::vector<std::pair<DraftSource*, int>> costly;
    for (const auto& source : task.sources) {
        SourceRecord& its = record(source->name());
        if (const int backlog = source->backlog(context); its.is_free(backlog, prices)) {
            offer(offers, its, ask(*source, its, context, backlog), task.constraint);
        } else {
            costly.emplace_back(source.get(), backlog);
        }
    }
    for (const auto& [source, backlog] : costly) {
        SourceRecord& its = record(source->name());
        if (its.is_worth_asking(chance, rate(offers), backlog, task.tokens_left, prices)) {
            offer(offers, its, ask(*source, its, context, backlog), task.constraint);
        }
    }
    return offers;
}

void Drafter::offer(std::vector<Offer>& offers, SourceRecord& source, const std::optional<Guess>& guess,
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
        offer.source->odds().record(offer.guess, offer.standing, right);
        offer.source->note_outcome(right);
    }
}

void Drafter::observe(double seconds) {
    for (auto& [name, its] : records_) its.earn(seconds);
}

Experience Drafter::experience() const {
    Experience experience = experience_;
    for (const auto& [name, its] : records_) its.save(experience);
    return experience;
}

SourceRecord& Drafter::record(std::string_view name) {
    const auto found = records_.find(name);
    if (found != records_.end()) return found->second;
    return records_.try_emplace(std::string(name), std::string(name), experience_).first->second;
}

}  // namespace reame
