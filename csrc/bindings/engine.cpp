#include "engine/engine.h"

#include <pybind11/native_enum.h>

#include "bindings/casters.h"

namespace reame::bindings {
namespace {

bool supply(Engine& engine, RequestId id, const std::vector<std::tuple<int, int, SharedBlob>>& blocks,
            const std::optional<SharedBlob>& state, int stored, int common, int wanted_cells,
            const std::vector<int>& wanted_states) {
    Supply message{.id = id,
                   .blocks = {},
                   .state = state ? state->bytes : nullptr,
                   .stored = stored,
                   .common = common,
                   .wanted = {wanted_cells, {wanted_states.begin(), wanted_states.end()}}};
    for (const auto& [begin, end, cells] : blocks) message.blocks.push_back({{begin, end}, cells.bytes});
    return engine.post(std::move(message));
}

}  // namespace

void bind_engine(py::module_& module) {
    py::native_enum<Tier>(module, "Tier", "enum.Enum")
        .value("idle", Tier::kIdle)
        .value("flex", Tier::kFlex)
        .value("default", Tier::kDefault)
        .value("priority", Tier::kPriority)
        .finalize();

    py::class_<Scoring>(module, "Scoring").def(py::init<int>(), py::kw_only(), "likeliest"_a = 0);

    py::class_<Request>(module, "Request")
        .def(py::init<RequestId, Tokens, Root, bool, int, SamplingOptions, std::vector<std::string>, Tokens,
                      bool, bool, std::optional<Scoring>, int, Tier, std::string, std::uint64_t,
                      std::vector<int>, DraftSources, Nullable<Constraint>, std::optional<Reading>,
                      Nullable<LabelSearch>>(),
             py::kw_only(), "id"_a, "prompt"_a, "root"_a, "stored"_a = true, "max_tokens"_a, "sampling"_a,
             "stops"_a = py::list(), "shown"_a = py::list(), "ignore_eos"_a = false, "stream"_a = false,
             "scoring"_a = py::none(), "scored_from"_a = 0, "tier"_a = Tier::kDefault, "tenant"_a = "",
             "group"_a = 0, "checkpoints"_a = py::list(), "sources"_a = py::list(),
             "constraint"_a = py::none(), "reading"_a = py::none(), "search"_a = py::none());

    py::class_<Load>(module, "Load")
        .def_readonly("running", &Load::running)
        .def_readonly("waiting", &Load::waiting)
        .def_readonly("cells_used", &Load::cells_used)
        .def_readonly("cells_pinned", &Load::cells_pinned)
        .def_readonly("preemptions", &Load::preemptions)
        .def_readonly("drafted", &Load::drafted);

    py::class_<Engine>(module, "Engine")
        .def(py::init(
                 [](std::shared_ptr<Backend> backend, int parallel, bool has_store, Experience experience) {
                     return std::make_unique<Engine>(
                         std::move(backend), EngineOptions{parallel, has_store, std::move(experience)});
                 }),
             "backend"_a, py::kw_only(), "parallel"_a, "has_store"_a, "experience"_a = py::dict())
        .def(
            "submit", [](Engine& self, const Request& request) { return self.post(request); }, "request"_a)
        .def(
            "cancel", [](Engine& self, RequestId id, int after) { return self.post(Cancel{id, after}); },
            "id"_a, "after"_a = 0)
        .def("submit_together", &Engine::post_together, "requests"_a)
        .def("clear", [](Engine& self) { return self.post(Clear{}); })
        .def("supply", &supply, "id"_a, py::kw_only(), "blocks"_a, "state"_a, "stored"_a, "common"_a,
             "wanted_cells"_a, "wanted_states"_a)
        .def("events", &Engine::events, py::kw_only(), "wait"_a, WithoutGil())
        .def("load", &Engine::load)
        .def("experience", &Engine::experience)
        .def("start", &Engine::start)
        .def("on_own_thread", &Engine::on_own_thread)
        .def("stop", &Engine::stop, WithoutGil())
        .def("step", &Engine::step, WithoutGil());
}

}  // namespace reame::bindings
