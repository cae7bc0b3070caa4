#pragma once

#include "engine/sequence.h"

namespace reame {

/// Whose turn it is. The foreground goes before the background; then the tenant with the fewest running
/// sequences, or that has had the fewest tokens; then a tenant's highest tier; then a resident prompt.
class Precedence {
public:
    /// What one pass has room for.
    struct Room {
        int tokens;
        int sequences;
    };

    Precedence(const Sequences& waiting, const Sequences& running, const Resident& resident, Room room)
        : waiting_(waiting), running_(running), resident_(resident), room_(room) {}

    /// Comes before a request joins the queue.
    void greet(const Request& request);
    void charge(const Request& request, int tokens) { tokens_[request.tenant] += tokens; }

    /// One of the waiting sequences, of which there must be some.
    [[nodiscard]] Sequences::const_iterator next() const;
    /// A running sequence that must make way for a waiting one, or the end.
    [[nodiscard]] Sequences::const_iterator yielding_to(const Request& request) const;
    /// The index of the running sequence that is first to go when the cells run out.
    [[nodiscard]] std::ptrdiff_t last() const;
    /// The waiting sequence in whose room a running one is, or the end.
    [[nodiscard]] Sequences::const_iterator lender_of(const Sequence& sequence) const;
    /// Whether a running sequence leaves the next pass to a more urgent one.
    [[nodiscard]] bool sits_out(const Sequence& sequence) const;
    /// Whether a waiting sequence may not start now, even if it fits.
    [[nodiscard]] bool held_back(const Sequence& sequence) const;

private:
    [[nodiscard]] bool crowded(const Sequence& sequence) const;
    [[nodiscard]] int concurrency_of(const std::string& tenant) const;
    [[nodiscard]] std::ptrdiff_t sequences_of(const std::string& tenant) const;

    const Sequences& waiting_;
    const Sequences& running_;
    const Resident& resident_;
    Room room_;
    std::map<std::string, std::int64_t> tokens_;  ///< What each tenant that has work here has had.
};

}  // namespace reame
