#include "model/model.h"

#include <pybind11/native_enum.h>

#include "bindings/bindings.h"
#include "model/footprint.h"
#include "model/quantize.h"
#include "model/runtime.h"
#include "model/weights.h"

namespace reame::bindings {
namespace {

std::optional<std::string> instruction_set() {
    start_runtime();
    if (own_kernels() == nullptr) return std::nullopt;
    return own_kernels()->instruction_set;
}

std::string cpu_features() {
    start_runtime();
    return cpu_backend_features();
}

}  // namespace

void bind_model(py::module_& module) {
    py::native_enum<Pooling>(module, "Pooling", "enum.Enum")
        .value("none", Pooling::kNone)
        .value("mean", Pooling::kMean)
        .value("first", Pooling::kFirst)
        .value("last", Pooling::kLast)
        .finalize();

    py::classh<Model>(module, "Model")
        .def(py::init([](const std::string& path, bool own_kernels, bool use_mmap, bool use_mlock,
                         bool huge_pages, bool interleave, bool mtp, int context) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Model>(path, ModelOptions{own_kernels, use_mmap, use_mlock,
                                                                   huge_pages, interleave, mtp, context});
             }),
             "path"_a, py::kw_only(), "own_kernels"_a = true, "use_mmap"_a = false, "use_mlock"_a = false,
             "huge_pages"_a = true, "interleave"_a = false, "mtp"_a = true, "context"_a = 0)
        .def_property_readonly("trained_context", &Model::trained_context)
        .def_property_readonly("is_drafter", &Model::is_drafter)
        .def_property_readonly("pooling", [](const Model& self) { return pooling_of(*self.handle()); })
        .def_property_readonly("wants_no_accents",
                               [](const Model& self) { return wants_no_accents(*self.handle()); })
        .def_property_readonly("numerics", &Model::numerics);

    py::class_<Footprint>(module, "Footprint")
        .def(py::init(&footprint_of), "path"_a)
        .def_readonly("weight_bytes", &Footprint::weight_bytes)
        .def_readonly("bytes_read", &Footprint::bytes_read)
        .def_readonly("kv_values", &Footprint::kv_values)
        .def_readonly("quantizes_kv", &Footprint::quantizes_kv)
        .def_readonly("state_bytes", &Footprint::state_bytes)
        .def_readonly("vocabulary", &Footprint::vocabulary)
        .def_readonly("trained_context", &Footprint::trained_context)
        .def_readonly("embeds", &Footprint::embeds)
        .def_readonly("matrix_bytes", &Footprint::matrix_bytes)
        .def_readonly("declined", &Footprint::declined);

    module.def("instruction_set", &instruction_set, "That of the kernels which run on this CPU, if any do.");
    module.def("cpu_features", &cpu_features, "Those that ggml's backend uses on this CPU, between commas.");
    module.def("quantizations", &quantizations);
    module.def("quantize", &quantize, "source"_a, "target"_a, "name"_a, "threads"_a, WithoutGil());
}

}  // namespace reame::bindings
