#pragma once

#include <string>

struct llama_model;

namespace reame {

/// Whether a GGUF is of a family whose built-in head we can run. It need not have one.
[[nodiscard]] bool may_have_head(const std::string& path);

/// Whether such a head was loaded.
[[nodiscard]] bool has_head(const llama_model& model);

/// Whether these weights are a head and nothing else.
[[nodiscard]] bool is_head_alone(const llama_model& model);

/// Throws unless `drafter` can attend to the KV of `target`. llama.cpp would abort, or read astray.
void check_pairing(const llama_model& drafter, const llama_model& target);

}  // namespace reame
