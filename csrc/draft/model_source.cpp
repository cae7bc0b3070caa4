#include "draft/model_source.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace reame {
namespace {

// The sizes of one family pad their embeddings differently, with tokens that are never used.
constexpr int kLargestPadding = 512;
// Every stream waits while it catches up, so a long prompt takes it several steps.
constexpr std::size_t kChunkTokens = 64;

}  // namespace

ModelSource::ModelSource(std::shared_ptr<Backend> backend, const Vocabulary& target)
    : backend_(std::move(backend)),
      resident_(*backend_),
      shared_tokens_(std::min(target.size(), backend_->vocabulary().size())) {
    const Vocabulary& own = backend_->vocabulary();
    if (std::max(target.size(), own.size()) - shared_tokens_ > kLargestPadding) {
        throw std::invalid_argument("it has " + std::to_string(own.size()) + " tokens, not " +
                                    std::to_string(target.size()));
    }
    for (Token token = 0; token < shared_tokens_; ++token) {
        if (own[token].piece != target[token].piece && !own[token].control && !target[token].control) {
            throw std::invalid_argument("its token " + std::to_string(token) + " is other text");
        }
    }
}

int ModelSource::backlog(const DraftContext& context) const {
    const auto known = context.tokens.first(context.tokens.size() - 1);
    return static_cast<int>(known.size()) - resident_.find(context.space, known).length;
}

std::optional<Guess> ModelSource::guess(const DraftContext& context) {
    if (context.tokens.empty() || std::ssize(context.tokens) >= backend_->limits().sequence_tokens ||
        std::ranges::max(context.tokens) >= shared_tokens_) {
        return std::nullopt;
    }
    move_to(context);
    try {
        const int entry = compute(context.tokens);
        if (resident_.length(slot_) < std::ssize(context.tokens)) return std::nullopt;
        const auto logits = backend_->logits(entry).first(shared_tokens_);
        // A recurrent model could not come back here from a draft that is rejected.
        if (!backend_->limits().rewinds && context.drafted == 0) resident_.checkpoint(slot_);
        return guess_from(logits);
    } catch (const std::runtime_error&) {
        resident_.truncate(slot_, 0);
        return std::nullopt;
    }
}

void ModelSource::move_to(const DraftContext& context) {
    if (forgetting_.exchange(false)) {
        if (slot_ >= 0) resident_.release(std::exchange(slot_, -1));
        resident_.clear();
    }
    const auto match = resident_.find(context.space, context.tokens.first(context.tokens.size() - 1));
    // Another sequence's line may share this prefix, and must keep its own end.
    if (slot_ >= 0 && match.slot == slot_ && context.slot == target_slot_) {
        resident_.truncate(slot_, match.length);
        return;
    }
    if (slot_ >= 0) resident_.release(slot_);
    slot_ = resident_.acquire(context.space, match);
    target_slot_ = context.slot;
}

int ModelSource::compute(std::span<const Token> tokens) {
    const int begin = resident_.length(slot_);
    const auto chunk = tokens.subspan(begin, std::min(kChunkTokens, tokens.size() - begin));
    if (!resident_.make_room(static_cast<int>(chunk.size()))) throw std::runtime_error("no room");
    std::vector<BatchEntry> batch = entries_for(chunk, begin, slot_);
    batch.back().wants_logits = true;
    backend_->run(batch);
    resident_.append(slot_, chunk);
    return static_cast<int>(batch.size()) - 1;
}

}  // namespace reame
