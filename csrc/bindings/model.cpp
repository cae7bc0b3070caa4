#include "model/model.h"

#include "bindings/bindings.h"
#include "model/embedder.h"
#include "model/quantize.h"

namespace reame::bindings {

void bind_model(py::module_& module) {
    py::classh<Model>(module, "Model")
        .def(py::init([](const std::string& path, bool own_kernels, bool use_mmap, bool use_mlock, bool mtp) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Model>(path, ModelOptions{own_kernels, use_mmap, use_mlock, mtp});
             }),
             "path"_a, py::kw_only(), "own_kernels"_a = true, "use_mmap"_a = false, "use_mlock"_a = false,
             "mtp"_a = true)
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

    module.def("quantizations", &quantizations);
    module.def("quantize", &quantize, "source"_a, "target"_a, "name"_a, "threads"_a, WithoutGil());
}

}  // namespace reame::bindings
