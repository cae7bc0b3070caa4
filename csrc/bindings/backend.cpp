#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "draft/head_source.h"
#include "model/embedder.h"
#include "model/llama_backend.h"

namespace reame::bindings {
namespace {

/// Runs (token, position, slot, wants_logits) entries, and returns the wanted logits a row each.
py::list run(Backend& backend, const std::vector<std::tuple<Token, int, Slot, bool>>& entries) {
    std::vector<BatchEntry> batch;
    batch.reserve(entries.size());
    for (const auto& [token, position, slot, wanted] : entries)
        batch.push_back({token, position, slot, wanted});
    {
        const py::gil_scoped_release released;
        backend.run(batch);
    }
    py::list rows;
    for (int entry = 0; entry < std::ssize(batch); ++entry) {
        if (!batch[entry].wants_logits) continue;
        const auto row = backend.logits(entry);
        rows.append(py::array_t<float>(std::ssize(row), row.data()));
    }
    return rows;
}

py::bytes to_python(const Bytes& bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Whoever holds the head keeps its backend alive.
Nullable<DraftSource> head_of(const std::shared_ptr<LlamaBackend>& backend) {
    if (backend->head() == nullptr) return std::nullopt;
    return std::make_shared<HeadSource>(std::shared_ptr<Head>(backend, backend->head()));
}

}  // namespace

void bind_backend(py::module_& module) {
    py::class_<Limits>(module, "Limits")
        .def_readonly("cells", &Limits::cells)
        .def_readonly("sequence_tokens", &Limits::sequence_tokens)
        .def_readonly("batch_tokens", &Limits::batch_tokens)
        .def_readonly("batch_logits", &Limits::batch_logits)
        .def_readonly("block_tokens", &Limits::block_tokens)
        .def_readonly("rewinds", &Limits::rewinds)
        .def_readonly("layers", &Limits::layers)
        .def_readonly("width", &Limits::width)
        .def_readonly("causal", &Limits::causal);

    py::classh<Backend>(module, "Backend")
        .def_property_readonly("limits", &Backend::limits)
        .def_property_readonly("vocabulary_size",
                               [](const Backend& self) { return self.vocabulary().size(); })
        .def(
            "piece",
            [](const Backend& self, std::size_t token) {
                return py::bytes(self.vocabulary().entries.at(token).piece);
            },
            "token"_a)
        .def("run", &run, "entries"_a)
        .def("share", &Backend::share, "source"_a, "target"_a, "length"_a)
        .def("truncate", &Backend::truncate, "slot"_a, "length"_a)
        .def(
            "save_cells",
            [](Backend& self, Slot slot, int begin, int end) {
                return to_python(self.save_cells(slot, {begin, end}));
            },
            "slot"_a, "begin"_a, "end"_a)
        .def(
            "restore_cells",
            [](Backend& self, Slot slot, int begin, int end, const py::buffer& saved) {
                return self.restore_cells(slot, {begin, end}, bytes_of(saved.request()));
            },
            "slot"_a, "begin"_a, "end"_a, "saved"_a)
        .def(
            "save_state", [](Backend& self, Slot slot) { return to_python(self.save_state(slot)); }, "slot"_a)
        .def(
            "restore_state",
            [](Backend& self, Slot slot, const py::buffer& saved) {
                return self.restore_state(slot, bytes_of(saved.request()));
            },
            "slot"_a, "saved"_a);

    module.def(
        "create_embedder",
        [](const std::shared_ptr<const Model>& model, int most_tokens,
           int threads) -> std::shared_ptr<Backend> { return Embedder::create(model, most_tokens, threads); },
        "model"_a, py::kw_only(), "most_tokens"_a, "threads"_a, WithoutGil());

    py::classh<LlamaBackend, Backend>(module, "LlamaBackend")
        .def(py::init([](std::shared_ptr<const Model> model, int cells, int parallel, int threads,
                         const std::string& kv_type, const Nullable<const Model>& drafter) {
                 const py::gil_scoped_release released;
                 return std::make_unique<LlamaBackend>(
                     std::move(model), ContextOptions{cells, parallel, threads, kv_type}, drafter);
             }),
             "model"_a, py::kw_only(), "cells"_a, "parallel"_a = 1, "threads"_a = 1, "kv_type"_a = "f16",
             "drafter"_a = py::none())
        .def(
            "set_threads",
            [](LlamaBackend& self, int decode, int prefill) { self.set_threads({decode, prefill}); },
            "decode"_a, "prefill"_a)
        .def_property_readonly("head", &head_of);
}

}  // namespace reame::bindings
