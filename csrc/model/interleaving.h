#pragma once

namespace reame {

/// While it lives, the pages that this thread first touches are dealt over every NUMA node. Left alone they
/// would all lie on the loader's node, and a pass would have that one's bandwidth. A refusal costs only
/// speed.
class Interleaving {
public:
    explicit Interleaving(bool wanted);
    Interleaving(const Interleaving&) = delete;
    Interleaving& operator=(const Interleaving&) = delete;
    ~Interleaving();

private:
    bool active_ = false;
};

}  // namespace reame
