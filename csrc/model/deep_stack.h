#pragma once

#include <pthread.h>

#include <cstddef>
#include <future>
#include <system_error>

namespace reame {

/// Calls `work` with a stack of `bytes`. Only the pages that it reaches take memory.
template <typename Work>
void call_with_stack(std::size_t bytes, Work work) {
    std::packaged_task<void()> task(std::move(work));
    const auto call = [](void* erased) -> void* {
        (*static_cast<decltype(task)*>(erased))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, call, &task);
    pthread_attr_destroy(&attributes);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a thread");
    pthread_join(thread, nullptr);
    task.get_future().get();
}

}  // namespace reame
