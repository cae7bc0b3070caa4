#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <vector>

namespace reame {

/// Maps pages, and keeps the last few that were given back. A full cache drops a block for each that it
/// takes, and new pages cost ten times as much as copying a block into them.
class PagePool {
public:
    /// Never destroyed, since a block may outlive `main`.
    static PagePool& shared() {
        static auto& pool = *std::make_unique<PagePool>().release();
        return pool;
    }

    [[nodiscard]] void* take(std::size_t size) {
        if (void* spare = take_spare(size)) return spare;
        void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, kFlags, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc();
        return pages;
    }

    void give_back(void* pages, std::size_t size) {
        const std::scoped_lock lock(mutex_);
        spares_.emplace_back(static_cast<std::byte*>(pages), size);
        for (spare_bytes_ += size; spare_bytes_ > kMostSpareBytes; spares_.erase(spares_.begin())) {
            munmap(spares_.front().data(), spares_.front().size());
            spare_bytes_ -= spares_.front().size();
        }
    }

private:
#ifdef MAP_POPULATE
    static constexpr int kFlags =
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;  // One call, not a fault a page.
#else
    static constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
#endif
    /// The blocks that one pass completes, for a model with 256 KiB of KV a token.
    static constexpr std::size_t kMostSpareBytes = std::size_t{64} << 20U;

    void* take_spare(std::size_t size) {
        const std::scoped_lock lock(mutex_);
        const auto spare = std::ranges::find(spares_, size, [](const auto& pages) { return pages.size(); });
        if (spare == spares_.end()) return nullptr;
        void* pages = spare->data();
        spares_.erase(spare);
        spare_bytes_ -= size;
        return pages;
    }

    std::mutex mutex_;
    std::vector<std::span<std::byte>> spares_;  ///< The oldest first.
    std::size_t spare_bytes_ = 0;
};

/// Gives a large array pages of its own. Saved blocks are of many sizes and outlive one another in any order,
/// so in the heap they would leave holes half as large as the cache.
template <typename T>
struct PageAllocator {
    using value_type = T;

    PageAllocator() = default;
    template <typename Other>
    explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}
    bool operator==(const PageAllocator&) const = default;

    [[nodiscard]] T* allocate(std::size_t count) {
        if (is_small(count)) return std::allocator<T>().allocate(count);
        return static_cast<T*>(PagePool::shared().take(count * sizeof(T)));
    }

    void deallocate(T* data, std::size_t count) {
        if (is_small(count)) {
            std::allocator<T>().deallocate(data, count);
        } else {
            PagePool::shared().give_back(data, count * sizeof(T));
        }
    }

private:
    static bool is_small(std::size_t count) { return count * sizeof(T) < (std::size_t{128} << 10U); }
};

using Bytes = std::vector<std::uint8_t, PageAllocator<std::uint8_t>>;

}  // namespace reame
