#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace reame::probe {

/// How many instructions `work` executes on this thread, outside the kernel. None except on x86-64 Linux.
///
/// Virtual machines seldom have performance counters, so the CPU is made to trap after every instruction.
/// That takes microseconds each, and is for small pieces of work that start no thread.
[[nodiscard]] std::optional<std::int64_t> count_instructions(const std::function<void()>& work);

}  // namespace reame::probe
