#include "model/runtime.h"

#include <dlfcn.h>
#include <ggml-backend.h>
#include <llama.h>
#include <log.h>

#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace reame {
namespace {

namespace fs = std::filesystem;

thread_local std::string first_error;

void remember_errors(ggml_log_level level, const char* text, void* /*user*/) {
    if (level == GGML_LOG_LEVEL_ERROR && first_error.empty()) first_error = text;
}

fs::path own_directory() {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(&start_runtime), &info);
    return fs::path(info.dli_fname).parent_path();
}

/// How well a backend suits this CPU; zero when it cannot run here.
int score(const fs::path& backend) {
    void* library = dlopen(backend.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return 0;
    // A backend that was built for the host alone may have no scoring function.
    auto* scorer = reinterpret_cast<int (*)()>(dlsym(library, "ggml_backend_score"));
    const int result = scorer != nullptr ? scorer() : 1;
    dlclose(library);
    return result;
}

// ggml's own search would also look in the current directory and obey GGML_BACKEND_PATH.
fs::path best_backend(const fs::path& directory) {
    fs::path best;
    int best_score = 0;
    for (const auto& file : fs::directory_iterator(directory)) {
        if (!file.path().filename().string().starts_with("libreame-ggml-cpu")) continue;
        if (const int found = score(file.path()); found > best_score) {
            best = file.path();
            best_score = found;
        }
    }
    return best;
}

struct Runtime {
    ggml_backend_reg_t registry = nullptr;
    void* library = nullptr;
    const kernels::Api* kernels = nullptr;

    Runtime() {
        const fs::path path = best_backend(own_directory());
        if (!path.empty()) registry = ggml_backend_load(path.c_str());
        if (registry == nullptr) {
            throw std::runtime_error("this build of Reame does not run on this CPU; reinstall it here");
        }
        library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        kernels =
            reinterpret_cast<decltype(&reame_install_kernels)>(dlsym(library, "reame_install_kernels"))();
        llama_backend_init();
    }
};

const Runtime& runtime() {
    static const Runtime instance;
    return instance;
}

}  // namespace

void start_runtime() {
    // Apart from `Runtime`, of which the test module has a copy that must leave the log alone.
    static std::once_flag silenced;
    std::call_once(silenced, [] {
        llama_log_set(remember_errors, nullptr);
        common_log_set_verbosity_thold(-1);
    });
    runtime();
}

void* cpu_backend_symbol(const char* name) { return dlsym(runtime().library, name); }

const kernels::Api* own_kernels() { return runtime().kernels; }

std::string cpu_backend_features() {
    auto* list = reinterpret_cast<ggml_backend_get_features_t>(
        ggml_backend_reg_get_proc_address(runtime().registry, "ggml_backend_get_features"));
    std::string names;
    for (const auto* feature = list(runtime().registry); feature->name != nullptr; ++feature) {
        if (!names.empty()) names += ',';
        names += feature->name;
    }
    return names;
}

std::string take_llama_error(const std::string& fallback) {
    std::string message = std::exchange(first_error, {});
    // A log line reads "function_name: what went wrong\n".
    if (const auto colon = message.find(": "); colon < message.find(' ')) message.erase(0, colon + 2);
    message.erase(message.find_last_not_of(" \n") + 1);
    return message.empty() ? fallback : message;
}

void forget_llama_error() { first_error.clear(); }

}  // namespace reame
