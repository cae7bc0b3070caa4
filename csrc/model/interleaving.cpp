#include "model/interleaving.h"

#ifdef __linux__
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace reame {

Interleaving::Interleaving(bool wanted) {
    int policy = MPOL_DEFAULT;
    // A policy that the caller has set, as numactl does, stands.
    if (!wanted || syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) != 0 || policy != MPOL_DEFAULT)
        return;
    const unsigned long nodes = ~0UL;  // The system keeps those that exist and are allowed.
    active_ = syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &nodes, 8 * sizeof(nodes)) == 0;
}

Interleaving::~Interleaving() {
    if (active_) syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
}

}  // namespace reame

#else

reame::Interleaving::Interleaving(bool /*wanted*/) {}
reame::Interleaving::~Interleaving() = default;

#endif
