#include "sampling/deferred.h"

#include <algorithm>
#include <limits>
#include <mutex>

namespace reame {
namespace {

constexpr std::size_t kLongestCue = 128;

/// Compiling fills a cache in libstdc++'s locale, with no lock of its own.
std::vector<std::regex> compile(const std::vector<std::string>& patterns) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    return {patterns.begin(), patterns.end()};
}

}  // namespace

Deferred::Deferred(std::shared_ptr<const Lexicon> lexicon, const std::vector<std::string>& cues, Cue need,
                   Begin begin)
    : lexicon_(std::move(lexicon)), cues_(compile(cues)), need_(need), begin_(std::move(begin)) {}

void Deferred::mask(std::span<float> logits) {
    if (inner_) {
        inner_->mask(logits);
    } else if (need_ == Cue::kRequired) {
        for (Token token = 0; token < std::ssize(logits); ++token) {
            if (lexicon_->ends_generation(token)) logits[token] = -std::numeric_limits<float>::infinity();
        }
    }
}

bool Deferred::advance(Token token) {
    if (lexicon_->ends_generation(token)) return inner_ ? inner_->advance(token) : need_ == Cue::kOptional;
    if (inner_) {
        const bool fits = inner_->advance(token);
        inner_advances_ += fits ? 1 : 0;
        return fits;
    }
    if (!lexicon_->vocabulary().contains(token)) return false;
    starts_.push_back(text_.size());
    text_ += lexicon_->vocabulary()[token].piece;
    begin_at_new_cue();
    return true;
}

void Deferred::rollback(int count) {
    if (const int theirs = std::min(count, inner_advances_); theirs > 0) {
        inner_->rollback(theirs);
        inner_advances_ -= theirs;
        count -= theirs;
    }
    if (count == 0) return;
    inner_.reset();
    text_.resize(starts_.at(starts_.size() - count));
    starts_.resize(starts_.size() - count);
}

void Deferred::begin_at_new_cue() {
    const char* start = text_.c_str();
    const char* end = start + text_.size();
    const char* newest = start + starts_.back();
    const char* recent = newest - std::min(starts_.back(), kLongestCue);
    const auto flags =
        recent > start ? std::regex_constants::match_not_bol : std::regex_constants::match_default;
    for (const std::regex& cue : cues_) {
        for (std::cregex_iterator match(recent, end, cue, flags), last; match != last; ++match) {
            if ((*match)[0].second <= newest) continue;
            inner_ = begin_({(*match)[match->size() > 1 && (*match)[1].matched ? 1 : 0].first, end});
            if (inner_) return;
        }
    }
}

}  // namespace reame
