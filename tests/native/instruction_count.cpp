#include "instruction_count.h"

#include <atomic>
#include <csignal>

namespace reame::probe {

#if defined(__x86_64__) && defined(__linux__)

namespace {

/// While it lives, the thread that made it takes one step at a time.
class Stepping {
public:
    Stepping() {
        struct sigaction action = {};
        action.sa_sigaction = step;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGTRAP, &action, &before_);
        steps = 0;
        is_on = true;
        static_cast<void>(raise(SIGTRAP));
    }
    Stepping(const Stepping&) = delete;
    Stepping& operator=(const Stepping&) = delete;
    ~Stepping() {
        is_on = false;
        sigaction(SIGTRAP, &before_, nullptr);
    }

    static inline std::atomic<std::int64_t> steps;

private:
    static void step(int /*signal*/, siginfo_t* /*info*/, void* context) {
        constexpr std::uint64_t kTrapFlag = 0x100;
        auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        const auto flags = static_cast<std::uint64_t>(registers[REG_EFL]);
        registers[REG_EFL] = static_cast<greg_t>(is_on ? flags | kTrapFlag : flags & ~kTrapFlag);
        // A `rep` traps for every byte, and only on some CPUs does the C library copy with one.
        if (address.exchange(registers[REG_RIP]) != registers[REG_RIP]) ++steps;
    }

    static inline std::atomic<bool> is_on;
    static inline std::atomic<greg_t> address;
    struct sigaction before_ = {};
};

}  // namespace

std::optional<std::int64_t> count_instructions(const std::function<void()>& work) {
    const Stepping stepping;
    work();
    return Stepping::steps.load();
}

#else

std::optional<std::int64_t> count_instructions(const std::function<void()>& /*work*/) { return std::nullopt; }

#endif

}  // namespace reame::probe
