#include "bindings/bindings.h"

PYBIND11_MODULE(_native, module) {
    using namespace reame::bindings;
    module.doc() = "Reame's native engine. Private: use reame.Engine.";
    bind_kernels(module);
    bind_model(module);
    bind_tokenizer(module);
    bind_backend(module);
    bind_scripted_backend(module);
    bind_prefix(module);
    bind_draft(module);
    bind_mtp(module);
    bind_sampling(module);
    bind_controller(module);
    bind_constraints(module);
    bind_batch(module);
    bind_messages(module);
    bind_engine(module);
}
