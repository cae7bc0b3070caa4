#include "sampling/label_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "sampling/logits.h"

namespace reame {
namespace {

Tokens parent_of(const Tokens& path) { return {path.begin(), path.end() - 1}; }

}  // namespace

LabelTree::LabelTree(std::vector<Tokens> paths, std::vector<std::vector<float>> node_weights,
                     const std::vector<int>& ends, Tokens common_branch)
    : nodes(std::move(paths)), weights(std::move(node_weights)), common(std::move(common_branch)) {
    if (ends.empty() || weights.size() != nodes.size() || std::ranges::any_of(nodes, &Tokens::empty) ||
        std::ranges::any_of(weights, [&](const auto& row) { return row.size() != ends.size(); }) ||
        std::ranges::any_of(ends, [&](int end) { return end < 0 || end >= std::ssize(nodes); })) {
        throw std::invalid_argument("the nodes, weights and labels of a tree do not fit together");
    }
    for (int node = 0; node < std::ssize(nodes); ++node) children[parent_of(nodes[node])].push_back(node);
    for (const int end : ends) branches.push_back(parent_of(nodes[end]));
}

bool LabelTree::suits(const Vocabulary& vocabulary, std::ptrdiff_t room) const {
    const auto known = [&](Token token) { return vocabulary.contains(token); };
    return std::ranges::all_of(nodes, [&](const Tokens& path) {
        return std::ssize(path) - 1 <= room && std::all_of(path.begin(), path.end() - 1, known) &&
               (known(path.back()) || path.back() == kRest);
    });
}

LabelSearch::LabelSearch(std::shared_ptr<const LabelTree> tree, std::vector<float> bias, float margin,
                         int most_branches)
    : tree_(std::move(tree)),
      bias_(std::move(bias)),
      margin_(margin),
      branches_left_(most_branches),
      logprobs_(tree_->nodes.size(), std::numeric_limits<float>::quiet_NaN()),
      scores_(tree_->branches.size()) {
    if (bias_.size() != logprobs_.size()) throw std::invalid_argument("every node must have a bias");
}

void LabelSearch::observe(const Tokens& path, std::span<const float> logits) {
    if (observed(path)) return;
    const std::vector<int>& children = tree_->children.at(path);
    const double normaliser = log_sum_exp(logits);
    double rest = 1;
    for (const int node : children) {
        const Token token = tree_->nodes[node].back();
        if (token != LabelTree::kRest) rest -= std::exp(logits[token] - normaliser);
    }
    rest = std::max<double>(rest, std::numeric_limits<float>::epsilon());

    for (const int node : children) {
        const Token token = tree_->nodes[node].back();
        logprobs_[node] =
            static_cast<float>(token == LabelTree::kRest ? std::log(rest) : logits[token] - normaliser);
        for (std::size_t label = 0; label < scores_.size(); ++label) {
            scores_[label] += tree_->weights[node][label] * (logprobs_[node] - bias_[node]);
        }
    }
}

std::optional<Tokens> LabelSearch::next() {
    if (!observed(tree_->common)) return tree_->common;
    std::optional<std::size_t> best;
    for (std::size_t label = 0; label < scores_.size(); ++label) {
        if (!observed(tree_->branches[label]) && (!best || scores_[label] > scores_[*best])) best = label;
    }
    if (!best || branches_left_ == 0 || scores_[*best] < std::ranges::max(scores_) - margin_) return {};
    --branches_left_;
    return tree_->branches[*best];
}

bool LabelSearch::observed(const Tokens& path) const {
    const auto found = tree_->children.find(path);
    return found == tree_->children.end() || !std::isnan(logprobs_[found->second.front()]);
}

}  // namespace reame
