#pragma once

#include <string>

struct llama_model;
struct llama_model_params;

namespace reame {

/// With `mtp`, also a built-in head, if there is one that loads. The caller frees the model. Throws with
/// llama.cpp's reason.
[[nodiscard]] llama_model* load_weights(const std::string& path, llama_model_params params, bool mtp);

/// Whether it pools a text into one vector, and generates nothing.
[[nodiscard]] bool pools(const llama_model& model);

}  // namespace reame
