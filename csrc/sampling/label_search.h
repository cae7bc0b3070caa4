#pragma once

#include <map>
#include <memory>
#include <optional>

#include "model/backend.h"

namespace reame {

/// The answers that may follow a prompt, as a tree of tokens. A label's score is a weighted sum of the
/// nodes' log probabilities.
struct LabelTree {
    /// As a node's last token, it stands for every token that has no node in that place.
    static constexpr Token kRest = -1;

    /// A node is named by the path of tokens that leads to it, and has a weight for each label. `ends` holds
    /// each label's last node. Throws `std::invalid_argument`.
    LabelTree(std::vector<Tokens> paths, std::vector<std::vector<float>> node_weights,
              const std::vector<int>& ends, Tokens common_branch);

    /// Whether the model has all its tokens, and every branch fits in `room` of them.
    [[nodiscard]] bool suits(const Vocabulary& vocabulary, std::ptrdiff_t room) const;

    std::vector<Tokens> nodes;
    std::vector<std::vector<float>> weights;
    std::map<Tokens, std::vector<int>> children;
    std::vector<Tokens> branches;  ///< For each label, the tokens that must be run to score all of it.
    Tokens common;                 ///< A branch that counts for every label, and so is run first.
};

/// Scores the labels after one prompt, the most promising branch first. A node counts by how far it departs
/// from its `bias`, and one that was never reached is taken not to depart. The search is the engine's from
/// the moment its request is posted, until that has finished.
class LabelSearch {
public:
    /// It leaves out the labels that lie more than `margin` behind the best, and all after `most_branches`.
    LabelSearch(std::shared_ptr<const LabelTree> tree, std::vector<float> bias, float margin,
                int most_branches);

    /// Takes in the logits that follow the prompt and then `path`.
    void observe(const Tokens& path, std::span<const float> logits);
    /// The tokens to run after the prompt, or nothing when the search is over.
    [[nodiscard]] std::optional<Tokens> next();

    [[nodiscard]] const LabelTree& tree() const { return *tree_; }
    /// For each node. NaN where it was not reached.
    [[nodiscard]] const std::vector<float>& logprobs() const { return logprobs_; }
    /// For each label.
    [[nodiscard]] const std::vector<float>& scores() const { return scores_; }

private:
    [[nodiscard]] bool observed(const Tokens& path) const;

    std::shared_ptr<const LabelTree> tree_;
    std::vector<float> bias_;
    float margin_;
    int branches_left_;
    std::vector<float> logprobs_;
    std::vector<float> scores_;
};

}  // namespace reame
