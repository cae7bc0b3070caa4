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

int pending(std::span<const Controller::Lane> lanes) {
    return std::accumulate(lanes.begin(), lanes.end(), 0,
                           [](int sum, const auto& lane) { return sum + lane.pending; });
}

}  // namespace

Controller::Controller(int widest, bool rewinds, const Experience& experience) : rewinds_(rewinds) {
    for (std::size_t grade = 0; grade <= kDepthSteps.size(); ++grade) {
        costs_.emplace_back(std::to_string(grade), widest, experience);
    }
}

Prices Controller::prices(std::span<const Lane> lanes) const {
    constexpr int kAhead = 3;
    const PassCosts& costs = costs_[depth_grade(lanes)];
    const int base = std::max(1, static_cast<int>(lanes.size()));
    return {.token = costs.seconds(base) / base,
            .width = std::max(0.0, costs.seconds(base + kAhead) - costs.seconds(base)) / kAhead};
}

void Controller::trim(std::span<const Lane> lanes, int room) {
    if (lanes.empty()) return;
    // Chances never rise along a draft, so the likeliest n tokens overall are a prefix of each.
    std::vector<std::pair<float, std::size_t>> offers;
    std::vector<int> lengths(lanes.size());
    auto expected = static_cast<double>(lanes.size());
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        const Draft& draft = *lanes[lane].draft;
        lengths[lane] = draft.committed;
        room -= draft.committed;
        for (int place = 0; place < draft.size(); ++place) {
            if (place < draft.committed) {
                expected += draft.steps[place].chance;
            } else {
                offers.emplace_back(draft.steps[place].chance, lane);
            }
        }
    }
    std::ranges::sort(offers, std::greater{});
    offers.resize(std::clamp<std::ptrdiff_t>(room, 0, std::ssize(offers)));

    std::vector<int> trial = lengths;
    const double plain_rate = expected / seconds(lanes, trial);
    double best_rate = plain_rate;
    std::size_t best = 0;
    for (std::size_t count = 1; count <= offers.size(); ++count) {
        expected += offers[count - 1].first;
        ++trial[offers[count - 1].second];
        if (const double rate = expected / seconds(lanes, trial); rate > best_rate) {
            best_rate = rate;
            best = count;
        }
    }
    const int interval =
        costs_[depth_grade(lanes)].knows(pending(lanes)) ? kProbeInterval : kEarlyProbeInterval;
    if (best > 0 && best_rate < kCloseCall * plain_rate && ++close_calls_ % interval == 0) {
        best = 0;
    } else if (best < offers.size() && ++decisions_ % kProbeInterval == 0) {
        best = std::min(best + kProbeTokens, offers.size());
    }

    for (const auto& offer : std::span(offers).first(best)) ++lengths[offer.second];
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane].draft->cut(lengths[lane]);
}

/// What it costs to verify that many tokens of each lane's draft.
double Controller::seconds(std::span<const Lane> lanes, std::span<const int> lengths) const {
    const PassCosts& costs = costs_[depth_grade(lanes)];
    if (rewinds_) return costs.seconds(std::reduce(lengths.begin(), lengths.end(), pending(lanes)));

    // A recurrent model runs sequences in lockstep, so each distinct length takes a pass of its own. And a
    // rejection makes it compute again what was accepted.
    std::vector<int> widths;
    double again = 0;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        widths.push_back(lanes[lane].pending + lengths[lane]);
        if (lengths[lane] == 0) continue;
        const auto steps = std::span(lanes[lane].draft->steps).first(lengths[lane]);
        again += lanes[lane].pending * (1.0 - steps.back().chance);
        for (const auto& step : steps) again += step.chance - steps.back().chance;
    }
    std::ranges::sort(widths);
    double total = again * prices(lanes).width;
    int done = 0;
    for (std::size_t lane = 0; lane < widths.size(); done = widths[lane++]) {
        if (widths[lane] > done)
            total += costs.seconds((widths[lane] - done) * static_cast<int>(widths.size() - lane));
    }
    return total;
}

void Controller::observe(std::span<const Lane> lanes, double seconds) {
    const auto width_of = [](const Lane& lane) { return lane.pending + lane.draft->size(); };
    int width = 0;
    for (const Lane& lane : lanes) {
        if (!rewinds_ && width_of(lane) != width_of(lanes.front())) return;  // That was several passes.
        width += width_of(lane);
    }
    costs_[depth_grade(lanes)].observe(width, seconds);
}

void Controller::save(Experience& experience) const {
    for (const PassCosts& costs : costs_) costs.save(experience);
}

std::size_t Controller::depth_grade(std::span<const Lane> lanes) {
    const int depth = lanes.empty() ? 0 : std::ranges::max(lanes, {}, &Lane::depth).depth;
    return std::ranges::upper_bound(kDepthSteps, depth) - kDepthSteps.begin();
}

}  // namespace reame
