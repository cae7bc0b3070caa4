// Prints the most that this machine does in a second on as many threads as the argument says: bytes read from
// memory, products of bytes, and products of floats. benchmarks/roofline.py builds it for the host.

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <vector>

#include "kernels/isa.h"
#include "kernels/unroll.h"

namespace reame::kernels {
namespace {

constexpr int kRounds = 7;
constexpr int kSteps = 20'000'000;
// Enough sums in flight to hide any multiplier's latency, and few enough for 16 registers.
constexpr int kChains = 12;
constexpr std::size_t kBytes = std::size_t{1} << 30U;

/// How many times a second the threads, together, do `work(thread)`, at best.
double rate(int threads, const auto& work) {
    double best = 0;
    for (int round = 0; round < kRounds; ++round) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::thread> team(threads);
        for (int thread = 0; thread < threads; ++thread) team[thread] = std::thread(work, thread);
        for (std::thread& member : team) member.join();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        best = std::max(best, threads / taken.count());
    }
    return best;
}

double bytes_read(int threads) {
    constexpr std::size_t kLineWords = kCacheLine / sizeof(std::uint32_t);
    constexpr std::size_t kAheadWords = 1024;
    const std::size_t share = kBytes / sizeof(std::uint32_t) / threads;
    std::vector<std::uint32_t> words((share * threads) + kAheadWords, 1);
    prefer_huge_pages(words.data(), kBytes, /*in_use=*/true);
    const auto read = [&](int thread) {
        for (std::size_t i = thread * share; i < (thread + 1) * share; i += kLineWords) {
            __builtin_prefetch(&words[i + kAheadWords]);
            Isa::in_register(Isa::load(&words[i]));
        }
    };
    return rate(threads, read) * static_cast<double>(share * sizeof(std::uint32_t));
}

/// How many lanes a second `step`, which multiplies into a vector of sums, gets through.
double lanes_multiplied(int threads, const auto& step) {
    const auto multiply = [&](int /*thread*/) {
        std::array<Isa::Ints, kChains> sums{};
        Isa::Ints operand{};
        for (int i = 0; i < kSteps; ++i) {
            unroll<kChains>([&](auto chain) {
                operand = Isa::in_register(operand);  // Or one product would serve every sum.
                sums[chain] = Isa::in_register(step(sums[chain], operand));
            });
        }
    };
    return rate(threads, multiply) * kSteps * kChains * Isa::kLanes;
}

void report(int threads) {
    const auto word = Isa::operand(&threads);  // Any value will do.
    const auto bytes = [word](Isa::Ints sum, Isa::Ints x) { return Isa::dot_bytes(sum, x, word); };
    const auto floats = [](Isa::Ints sum, Isa::Ints x) {
        const auto factor = std::bit_cast<Isa::Floats>(x);
        return std::bit_cast<Isa::Ints>(Isa::fma(factor, factor, std::bit_cast<Isa::Floats>(sum)));
    };
    std::cout << bytes_read(threads) << ' ' << 4 * lanes_multiplied(threads, bytes) << ' '
              << lanes_multiplied(threads, floats) << '\n';
}

}  // namespace
}  // namespace reame::kernels

int main(int /*count*/, char** arguments) {
    reame::kernels::report(static_cast<int>(std::strtol(arguments[1], nullptr, 10)));
}
