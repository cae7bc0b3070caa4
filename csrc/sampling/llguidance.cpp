#include "sampling/llguidance.h"

#include <dlfcn.h>

#include <stdexcept>

namespace reame::llguidance {

Api::Api(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error("cannot load " + path);
    const auto find = [&]<typename Function>(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(dlsym(library, name));
        if (function == nullptr) throw std::runtime_error(path + " has no " + name);
    };
    find(new_tokenizer_v2, "llg_new_tokenizer_v2");
    find(free_tokenizer, "llg_free_tokenizer");
    find(constraint_init_set_defaults, "llg_constraint_init_set_defaults");
    find(new_matcher, "llg_new_matcher");
    find(clone_matcher, "llg_clone_matcher");
    find(free_matcher, "llg_free_matcher");
    find(matcher_get_error, "llg_matcher_get_error");
    find(matcher_compute_mask, "llg_matcher_compute_mask");
    find(matcher_get_mask, "llg_matcher_get_mask");
    find(matcher_validate_tokens, "llg_matcher_validate_tokens");
    find(matcher_consume_token, "llg_matcher_consume_token");
    find(matcher_rollback, "llg_matcher_rollback");
    find(matcher_compute_ff_tokens, "llg_matcher_compute_ff_tokens");
    find(matcher_is_accepting, "llg_matcher_is_accepting");
    find(matcher_is_stopped, "llg_matcher_is_stopped");
}

}  // namespace reame::llguidance
