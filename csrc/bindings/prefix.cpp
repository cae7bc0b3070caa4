#include "bindings/casters.h"
#include "prefix/byte_planes.h"

namespace reame::bindings {
namespace {

SharedBlob from_planes(const py::buffer& planes) {
    const py::buffer_info buffer = planes.request();
    const py::gil_scoped_release released;
    Bytes bytes(bytes_of(buffer).size());
    join_planes(bytes_of(buffer), bytes);
    return {std::make_shared<const Bytes>(std::move(bytes))};
}

py::bytes to_planes(const SharedBlob& blob) {
    py::bytes planes(nullptr, blob.bytes->size());
    const std::span target(reinterpret_cast<std::uint8_t*>(PyBytes_AS_STRING(planes.ptr())),
                           blob.bytes->size());
    {
        const py::gil_scoped_release released;
        split_planes(*blob.bytes, target);
    }
    return planes;
}

}  // namespace

void bind_prefix(py::module_& module) {
    module.def(
        "chain_hash", [](const Key& parent, const Tokens& tokens) { return chain_hash(parent, tokens); },
        "parent"_a, "tokens"_a);
    module.def(
        "chain_keys",
        [](const Key& root, const Tokens& tokens, int block) { return chain_keys(root, tokens, block); },
        "root"_a, "tokens"_a, "block_tokens"_a);
    module.def("common_prefix", [](const Tokens& a, const Tokens& b) { return common_prefix(a, b); });
    module.def("vocabulary_key", [](const Backend& backend) { return vocabulary_key(backend.vocabulary()); });

    py::class_<SharedBlob>(module, "Blob")
        .def_static("from_planes", &from_planes, "planes"_a)
        .def("to_planes", &to_planes)
        .def("__len__", [](const SharedBlob& self) { return self.bytes->size(); });

    py::class_<Resident::Match>(module, "Match")
        .def_readonly("length", &Resident::Match::length)
        .def_readonly("common", &Resident::Match::common);

    py::class_<Resident>(module, "Resident")
        .def(py::init<Backend&>(), "backend"_a, py::keep_alive<1, 2>())
        .def("find", [](const Resident& self, const Root& root,
                        const Tokens& tokens) { return self.find(root, tokens); })
        .def("acquire", &Resident::acquire)
        .def("append", [](Resident& self, Slot slot, const Tokens& tokens) { self.append(slot, tokens); })
        .def("truncate", &Resident::truncate)
        .def("release", &Resident::release)
        .def("make_room", &Resident::make_room)
        .def_property_readonly("used_cells", &Resident::used_cells)
        .def_property_readonly("unpinned_cells", &Resident::unpinned_cells);
}

}  // namespace reame::bindings
