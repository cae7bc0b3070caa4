#pragma once

#include <type_traits>
#include <utility>

// A kernel's vectors stay in registers only if all of it is inlined into one function.
#define REAME_KERNEL [[gnu::flatten]]

namespace reame::kernels {

/// Calls `body` with each of 0 to Count - 1, as a compile-time constant.
template <int Count, typename Body>
void unroll(const Body& body) {
    [&]<int... Index>(std::integer_sequence<int, Index...>) {
        (body(std::integral_constant<int, Index>{}), ...);
    }(std::make_integer_sequence<int, Count>{});
}

/// Calls `body` with `value`, which is from 1 to Most, as a compile-time constant.
template <int Most, typename Body>
void with_constant(int value, const Body& body) {
    if (value == Most) {
        body(std::integral_constant<int, Most>{});
    } else if constexpr (Most > 1) {
        with_constant<Most - 1>(value, body);
    }
}

template <typename T>
constexpr T divide_up(T count, std::type_identity_t<T> size) {
    return (count + size - 1) / size;
}

}  // namespace reame::kernels
