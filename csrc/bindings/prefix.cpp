#include "bindings/casters.h"
#include "prefix/byte_planes.h"

namespace reame::bindings {
namespace {

SharedBlob from_planes(const py::buffer& planes) {
    const py::buffer_info buffer = planes.request();
    const py::gil_scoped_release released;
    return {join_planes(bytes_of(buffer))};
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
    module.def(
        "common_prefix", [](const Tokens& a, const Tokens& b) { return common_prefix(a, b); }, "a"_a, "b"_a);
    module.def(
        "vocabulary_key", [](const Backend& backend) { return vocabulary_key(backend.vocabulary()); },
        "backend"_a);

    py::class_<SharedBlob>(module, "Blob")
        .def_static("from_planes", &from_planes, "planes"_a)
        .def("to_planes", &to_planes)
        .def("__len__", [](const SharedBlob& self) { return self.bytes->size(); });
}

}  // namespace reame::bindings
