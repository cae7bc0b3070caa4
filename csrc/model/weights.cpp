#include "model/weights.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "model/mtp_weights.h"
#include "model/runtime.h"

namespace reame {

llama_model* load_weights(const std::string& path, llama_model_params params, bool mtp) {
    params.load_mtp = mtp && may_have_head(path);
    llama_model* model = llama_model_load_from_file(path.c_str(), params);
    if (model == nullptr && params.load_mtp) {  // The fault may lie in the head alone.
        forget_llama_error();
        params.load_mtp = false;
        model = llama_model_load_from_file(path.c_str(), params);
    }
    const std::string reason = take_llama_error("it is not a model that llama.cpp can read");
    if (model == nullptr) throw std::runtime_error(reason);
    return model;
}

bool pools(const llama_model& model) {
    const auto value_of = [&](const std::string& key) {
        std::array<char, 64> value{};
        llama_model_meta_val_str(&model, key.c_str(), value.data(), value.size());
        return std::string(value.data());
    };
    const std::string pooling = value_of(value_of("general.architecture") + ".pooling_type");
    return std::ranges::any_of(
        std::array{LLAMA_POOLING_TYPE_MEAN, LLAMA_POOLING_TYPE_CLS, LLAMA_POOLING_TYPE_LAST},
        [&](int kind) { return pooling == std::to_string(kind); });
}

}  // namespace reame
