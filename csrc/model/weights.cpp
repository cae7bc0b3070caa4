#include "model/weights.h"

// A private header: llama.cpp has no public way to its tensors.
#include <llama-model.h>
#include <llama.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "kernels/memory.h"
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

void keep_embeddings_once(llama_model& model) {
    ggml_tensor* table = model.tok_embd;
    const ggml_tensor* packed = model.output;
    if (table == nullptr || packed == nullptr || table->data == packed->data || own_kernels() == nullptr)
        return;
    if (std::string_view(table->name) != packed->name || !own_kernels()->reads_rows(*packed)) return;
    kernels::abandon(table->data, ggml_nbytes(table));
    table->buffer = packed->buffer;
    table->data = packed->data;
    table->extra = packed->extra;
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
