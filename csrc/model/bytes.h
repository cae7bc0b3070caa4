#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <new>
#include <vector>

namespace reame {

/// Gives a large array pages of its own, which go back to the system with it. Saved blocks are of many sizes
/// and outlive one another in any order, so in the heap they would leave holes half as large as the cache.
template <typename T>
struct PageAllocator {
    using value_type = T;

    PageAllocator() = default;
    template <typename Other>
    explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}
    bool operator==(const PageAllocator&) const = default;

    [[nodiscard]] T* allocate(std::size_t count) {
        if (is_small(count)) return std::allocator<T>().allocate(count);
        void* pages = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, kFlags, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc();
        return static_cast<T*>(pages);
    }

    void deallocate(T* data, std::size_t count) {
        if (is_small(count)) {
            std::allocator<T>().deallocate(data, count);
        } else {
            munmap(data, count * sizeof(T));
        }
    }

private:
#ifdef MAP_POPULATE
    static constexpr int kFlags =
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;  // One call, not a fault a page.
#else
    static constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
#endif

    static bool is_small(std::size_t count) { return count * sizeof(T) < (std::size_t{128} << 10U); }
};

using Bytes = std::vector<std::uint8_t, PageAllocator<std::uint8_t>>;

}  // namespace reame
