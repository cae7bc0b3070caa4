#include "bindings/testing.h"

PYBIND11_MODULE(_testing, module) {
    using namespace reame::bindings;
    module.doc() = "What only tests and benchmarks need of the native engine. No wheel contains it.";
    // The engine defines the types that are used here. Asking it anything starts llama.cpp, in silence.
    py::module_::import("reame._native").attr("instruction_set")();
    bind_scripted_backend(module);
    bind_kernels(module);
    bind_mtp(module);
    bind_tokenizer_probe(module);
    bind_resident(module);
    bind_controller(module);
    bind_sampler(module);
    bind_batch(module);
}
