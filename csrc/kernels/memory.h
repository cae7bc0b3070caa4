#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace reame::kernels {

using Half = std::uint16_t;

constexpr int kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20U;

/// Reads from any address, aligned or not.
template <typename T>
T value_at(const void* bytes) {
    T value{};
    std::memcpy(&value, bytes, sizeof(value));
    return value;
}

/// Fetches a line into L1. Without the empty statement, GCC deletes calls of a function that does nothing
/// else.
inline void prefetch(const void* line) {
    __builtin_prefetch(line);
    asm volatile("");
}

/// The same into L2, for lines that are needed late, or that would share a set of L1.
inline void prefetch_far(const void* line) {
    __builtin_prefetch(line, /*write=*/0, /*locality=*/2);
    asm volatile("");
}

/// The first address from `pointer` on that is a multiple of `alignment`.
inline std::byte* align_up(void* pointer, std::size_t alignment) {
    return static_cast<std::byte*>(pointer) + (-reinterpret_cast<std::uintptr_t>(pointer) % alignment);
}

/// Returns to the system the pages of memory that will not be read again.
inline void abandon(void* data, std::size_t size) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    if (size < 2 * page) return;
    std::byte* begin = align_up(data, page);
    const std::size_t whole = (size / page * page) - page;
    munlock(begin, whole);
    madvise(begin, whole, MADV_DONTNEED);
}

/// Asks for transparent huge pages, which spare a pass one page walk for every 4 KiB that it reads.
/// Memory that is `in_use` has small pages already, and is moved. A refusal costs only speed.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t size,
                              [[maybe_unused]] bool in_use) {
#ifdef MADV_HUGEPAGE
    constexpr int kCollapse = 25;  // MADV_COLLAPSE of Linux 6.1, which older C libraries do not name.
    std::byte* begin = align_up(data, kHugePage);
    const auto skipped = static_cast<std::size_t>(begin - static_cast<std::byte*>(data));
    if (size < skipped + kHugePage) return;
    const std::size_t whole = (size - skipped) / kHugePage * kHugePage;
    if (madvise(begin, whole, MADV_HUGEPAGE) == 0 && in_use) madvise(begin, whole, kCollapse);
#endif
}

}  // namespace reame::kernels
