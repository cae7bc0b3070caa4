#include "model/model.h"

#include "bindings/bindings.h"
#include "model/quantize.h"
#include "model/tokenizer.h"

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
        .def_property_readonly("numerics", &Model::numerics);

    py::classh<Tokenizer>(module, "Tokenizer")
        .def(py::init<std::shared_ptr<const Model>>(), "model"_a)
        .def("encode", &Tokenizer::encode, "text"_a, py::kw_only(), "begins"_a = true, WithoutGil())
        .def(
            "encode_chat",
            [](const Tokenizer& self, const std::vector<std::pair<std::string, std::string>>& pairs) {
                std::vector<Message> messages;
                messages.reserve(pairs.size());
                for (const auto& [role, content] : pairs) messages.push_back({role, content});
                return self.encode_chat(messages);
            },
            "messages"_a, WithoutGil());

    module.def("quantizations", &quantizations);
    module.def("quantize", &quantize, "source"_a, "target"_a, "name"_a, "threads"_a, WithoutGil());
}

}  // namespace reame::bindings
