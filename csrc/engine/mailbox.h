#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace reame {

/// A queue from any number of threads to one reader, who takes all of it at a time.
template <typename Message>
class Mailbox {
public:
    /// False once closed.
    bool push(Message message) { return push_together({&message, 1}); }

    /// The reader gets all of them at once. They are moved from.
    bool push_together(std::span<Message> messages) {
        {
            const std::scoped_lock lock(mutex_);
            if (closed_) return false;
            std::ranges::move(messages, std::back_inserter(messages_));
        }
        changed_.notify_one();
        return true;
    }

    [[nodiscard]] std::vector<Message> take() {
        const std::scoped_lock lock(mutex_);
        return std::exchange(messages_, {});
    }

    /// Blocks until there is a message, or the mailbox is closed.
    void wait() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !messages_.empty(); });
    }

    /// Refuses further messages. Those it holds can still be taken.
    void close() {
        {
            const std::scoped_lock lock(mutex_);
            closed_ = true;
        }
        changed_.notify_all();
    }

    [[nodiscard]] bool closed() const {
        const std::scoped_lock lock(mutex_);
        return closed_;
    }

private:
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Message> messages_;
    bool closed_ = false;
};

}  // namespace reame
