#include "model/quantize.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "model/runtime.h"

namespace reame {
namespace {

struct Quantization {
    std::string_view name;
    llama_ftype type;
};

// Those that need no importance matrix.
constexpr auto kQuantizations = std::to_array<Quantization>({
    {"F16", LLAMA_FTYPE_MOSTLY_F16},
    {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
    {"Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K},
    {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M},
    {"Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0},
    {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
    {"Q4_K_S", LLAMA_FTYPE_MOSTLY_Q4_K_S},
    {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},
    {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M},
});

// llama.cpp's default working buffer is 8 GiB, more than most hosts have.
constexpr std::size_t kWorkingBytes = std::size_t{256} << 20U;

}  // namespace

std::vector<std::string> quantizations() {
    std::vector<std::string> names;
    names.reserve(kQuantizations.size());
    for (const auto& quantization : kQuantizations) names.emplace_back(quantization.name);
    return names;
}

void quantize(const std::string& source, const std::string& target, const std::string& name, int threads) {
    const auto* const found = std::ranges::find(kQuantizations, name, &Quantization::name);
    if (found == kQuantizations.end()) throw std::invalid_argument("unknown quantisation " + name);

    start_runtime();
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = found->type;
    params.nthread = threads;
    params.max_buf_size = kWorkingBytes;
    if (llama_model_quantize(source.c_str(), target.c_str(), &params) != 0) {
        throw std::runtime_error(take_llama_error("quantising failed"));
    }
}

}  // namespace reame
