#include "model/model.h"

#include "bindings/bindings.h"
#include "model/embedder.h"
#include "model/footprint.h"
#include "model/quantize.h"
#include "model/runtime.h"

namespace reame::bindings {
namespace {

std::optional<std::string> instruction_set() {
    start_runtime();
    if (own_kernels() == nullptr) return std::nullopt;
    return own_kernels()->instruction_set;
}

}  // namespace

void bind_model(py::module_& module) {
    py::classh<Model>(module, "Model")
        .def(py::init([](const std::string& path, bool own_kernels, bool use_mmap, bool use_mlock,
                         bool huge_pages, bool interleave, bool mtp) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Model>(
                     path, ModelOptions{own_kernels, use_mmap, use_mlock, huge_pages, interleave, mtp});
             }),
             "path"_a, py::kw_only(), "own_kernels"_a = true, "use_mmap"_a = false, "use_mlock"_a = false,
             "huge_pages"_a = true, "interleave"_a = false, "mtp"_a = true)
        .def_property_readonly("trained_context", &Model::trained_context)
        .def_property_readonly("is_drafter", &Model::is_drafter)
        .def_property_readonly("embeds", &Model::embeds)
        .def_property_readonly("numerics", &Model::numerics);

    py::classh<Embedder>(module, "Embedder")
        .def(py::init([](std::shared_ptr<const Model> model, int most_tokens, int threads) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Embedder>(std::move(model), most_tokens, threads);
             }),
             "model"_a, py::kw_only(), "most_tokens"_a, "threads"_a)
        .def_property_readonly("most_tokens", &Embedder::most_tokens)
        .def("encode", &Embedder::encode, "text"_a, WithoutGil())
        .def("embed", &Embedder::embed, "tokens"_a, WithoutGil());

    py::class_<Footprint>(module, "Footprint")
        .def(py::init(&footprint_of), "path"_a)
        .def_readonly("weight_bytes", &Footprint::weight_bytes)
        .def_readonly("bytes_read", &Footprint::bytes_read)
        .def_readonly("kv_values", &Footprint::kv_values)
        .def_readonly("quantizes_kv", &Footprint::quantizes_kv)
        .def_readonly("state_bytes", &Footprint::state_bytes)
        .def_readonly("vocabulary", &Footprint::vocabulary)
        .def_readonly("trained_context", &Footprint::trained_context)
        .def_readonly("embeds", &Footprint::embeds);

    module.def("instruction_set", &instruction_set, "That of the kernels which run on this CPU, if any do.");
    module.def("quantizations", &quantizations);
    module.def("quantize", &quantize, "source"_a, "target"_a, "name"_a, "threads"_a, WithoutGil());
}

}  // namespace reame::bindings
