#include "draft/controller.h"

#include <array>
#include <numeric>

namespace reame {
namespace {

// Attention's share of a pass grows with the context, and makes each token of width dearer.
constexpr std::array kDepthSteps{384, 1536, 6144};
// Now and then a draft runs a little longer than seems to pay, in case the costs have changed.
constexpr int kProbeInterval = 48;
constexpr int kProbeTokens = 2;
// And one that promises less than this gain is left out. Where every pass has a draft, as dear as on a model
// with experts, nothing else would show what a pass costs without.
constexpr double kCloseCall = 1.6;
constexpr int kEarlyProbeInterval = 4;

int pending(std::span<const Controller::SequenceDraft> sequences) {
    return std::accumulate(sequences.begin(), sequences.end(), 0,
                           [](int sum, const auto& sequence) { return sum + sequence.pending; });
}

}  // namespace

Controller::Controller(int widest, bool rewinds, const Experience& experience) : rewinds_(rewinds) {
    for (std::size_t grade = 0; grade <= kDepthSteps.size(); ++grade) {
        costs_.emplace_back(std::to_string(grade), widest, experience);
    }
}

Prices Controller::prices(std::span<const SequenceDraft> sequences) const {
    constexpr int kAhead = 3;
    const PassCosts& costs = costs_[depth_grade(sequences)];
    const int base = std::max(1, static_cast<int>(sequences.size()));
    return {.token = costs.seconds(base) / base,
            .width = std::max(0.0, costs.seconds(base + kAhead) - costs.seconds(base)) / kAhead};
}

void Controller::trim(std::span<const SequenceDraft> sequences, int room) {
    if (sequences.empty()) return;
    // Chances never rise along a draft, so the likeliest n tokens overall are a prefix of each.
    std::vector<std::pair<float, std::size_t>> offers;
    std::vector<int> lengths(sequences.size());
    auto expected = static_cast<double>(sequences.size());
    for (std::size_t i = 0; i < sequences.size(); ++i) {
        const Draft& draft = *sequences[i].draft;
        lengths[i] = draft.committed;
        room -= draft.committed;
        for (int place = 0; place < draft.size(); ++place) {
            if (place < draft.committed) {
                expected += draft.steps[place].chance;
            } else {
                offers.emplace_back(draft.steps[place].chance, i);
            }
        }
    }
    std::ranges::sort(offers, std::greater{});
    offers.resize(std::clamp<std::ptrdiff_t>(room, 0, std::ssize(offers)));

    std::vector<int> trial = lengths;
    const double plain_rate = expected / seconds(sequences, trial);
    double best_rate = plain_rate;
    std::size_t best = 0;
    for (std::size_t count = 1; count <= offers.size(); ++count) {
        expected += offers[count - 1].first;
        ++trial[offers[count - 1].second];
        if (const double rate = expected / seconds(sequences, trial); rate > best_rate) {
            best_rate = rate;
            best = count;
        }
    }
    const int interval =
        costs_[depth_grade(sequences)].knows(pending(sequences)) ? kProbeInterval : kEarlyProbeInterval;
    if (best > 0 && best_rate < kCloseCall * plain_rate && ++close_calls_ % interval == 0) {
        best = 0;
    } else if (best < offers.size() && ++decisions_ % kProbeInterval == 0) {
        best = std::min(best + kProbeTokens, offers.size());
    }

    for (const auto& offer : std::span(offers).first(best)) ++lengths[offer.second];
    for (std::size_t i = 0; i < sequences.size(); ++i) sequences[i].draft->cut(lengths[i]);
}

/// What it costs to verify that many tokens of each sequence's draft.
double Controller::seconds(std::span<const SequenceDraft> sequences, std::span<const int> lengths) const {
    const PassCosts& costs = costs_[depth_grade(sequences)];
    if (rewinds_) return costs.seconds(std::reduce(lengths.begin(), lengths.end(), pending(sequences)));

    // A recurrent model runs sequences in lockstep, so each distinct length takes a pass of its own. And a
    // rejection makes it compute again what was accepted.
    std::vector<int> widths;
    double again = 0;
    for (std::size_t i = 0; i < sequences.size(); ++i) {
        widths.push_back(sequences[i].pending + lengths[i]);
        if (lengths[i] == 0) continue;
        const auto steps = std::span(sequences[i].draft->steps).first(lengths[i]);
        again += sequences[i].pending * (1.0 - steps.back().chance);
        for (const auto& step : steps) again += step.chance - steps.back().chance;
    }
    std::ranges::sort(widths);
    double total = again * prices(sequences).width;
    int done = 0;
    for (std::size_t i = 0; i < widths.size(); done = widths[i++]) {
        if (widths[i] > done)
            total += costs.seconds((widths[i] - done) * static_cast<int>(widths.size() - i));
    }
    return total;
}

void Controller::observe(std::span<const SequenceDraft> sequences, double seconds) {
    const auto width_of = [](const SequenceDraft& sequence) {
        return sequence.pending + sequence.draft->size();
    };
    int width = 0;
    for (const SequenceDraft& sequence : sequences) {
        if (!rewinds_ && width_of(sequence) != width_of(sequences.front()))
            return;  // That was several passes.
        width += width_of(sequence);
    }
    costs_[depth_grade(sequences)].observe(width, seconds);
}

void Controller::save(Experience& experience) const {
    for (const PassCosts& costs : costs_) costs.save(experience);
}

std::size_t Controller::depth_grade(std::span<const SequenceDraft> sequences) {
    const int depth = sequences.empty() ? 0 : std::ranges::max(sequences, {}, &SequenceDraft::depth).depth;
    return std::ranges::upper_bound(kDepthSteps, depth) - kDepthSteps.begin();
}

}  // namespace reame
