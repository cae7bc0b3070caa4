#include "scripted_backend.h"

#include "bindings/testing.h"

namespace reame::bindings {
namespace {

constexpr int kSlots = 16;
constexpr int kBatchTokens = 128;
constexpr int kBatchLogits = 48;
constexpr int kLayers = 4;
constexpr int kWidth = 64;

std::unique_ptr<ScriptedBackend> create(const std::vector<std::string>& pieces, const Tokens& controls,
                                        const Tokens& ends, Tokens script, int memory, int cells,
                                        int block_tokens, bool rewinds, bool causal) {
    Vocabulary vocabulary;
    for (const auto& piece : pieces) vocabulary.entries.push_back({.piece = piece});
    for (const Token token : controls) vocabulary.entries.at(token).control = true;
    for (const Token token : ends) vocabulary.entries.at(token).ends_generation = true;
    const int longest = causal ? cells : std::min(cells, kBatchTokens);
    const Limits limits{cells,        longest, kSlots,  kBatchTokens, kBatchLogits,
                        block_tokens, rewinds, kLayers, kWidth,       causal};
    return std::make_unique<ScriptedBackend>(
        Script{std::move(vocabulary), limits, std::move(script), memory});
}

}  // namespace

void bind_scripted_backend(py::module_& module) {
    py::classh<ScriptedBackend, Backend>(module, "ScriptedBackend")
        .def(py::init(&create), "pieces"_a, py::kw_only(), "controls"_a = Tokens{}, "ends"_a = Tokens{},
             "script"_a = Tokens{}, "memory"_a = 0, "cells"_a = 1024, "block_tokens"_a = 8,
             "rewinds"_a = true, "causal"_a = true)
        .def_property_readonly("passes", &ScriptedBackend::passes)
        .def_property_readonly("depths", &ScriptedBackend::depths)
        .def_property_readonly("used_cells", &ScriptedBackend::used_cells)
        .def("fail_next_pass", &ScriptedBackend::fail_next_pass);
}

}  // namespace reame::bindings
