#include <pybind11/native_enum.h>

#include "bindings/casters.h"

namespace reame::bindings {

void bind_messages(py::module_& module) {
    py::native_enum<FinishReason>(module, "FinishReason", "enum.Enum")
        .value("stop", FinishReason::kStop)
        .value("length", FinishReason::kLength)
        .value("cancelled", FinishReason::kCancelled)
        .value("error", FinishReason::kError)
        .finalize();

    py::class_<DraftCount>(module, "DraftCount")
        .def_readonly("drafted", &DraftCount::drafted)
        .def_readonly("accepted", &DraftCount::accepted);

    py::class_<Tally>(module, "Tally")
        .def_readonly("cached", &Tally::cached)
        .def_readonly("computed", &Tally::computed)
        .def_readonly("drafts", &Tally::drafts)
        .def_readonly("prompt_seconds", &Tally::prompt_seconds)
        .def_readonly("generation_seconds", &Tally::generation_seconds);

    py::class_<Scores>(module, "Scores")
        .def_readonly("tokens", &Scores::tokens)
        .def_readonly("logprobs", &Scores::logprobs)
        .def_readonly("other_tokens", &Scores::other_tokens)
        .def_readonly("other_logprobs", &Scores::other_logprobs);

    py::class_<Fetch>(module, "Fetch")
        .def_readonly("id", &Fetch::id)
        .def_readonly("tokens", &Fetch::tokens)
        .def_readonly("resident", &Fetch::resident)
        .def_readonly("shared", &Fetch::shared);

    py::class_<Saved>(module, "Saved")
        .def_readonly("id", &Saved::id)
        .def_readonly("parent", &Saved::parent)
        .def_readonly("begin", &Saved::begin)
        .def_readonly("tokens", &Saved::tokens)
        .def_readonly("is_state", &Saved::is_state)
        .def_property_readonly("data", [](const Saved& self) { return SharedBlob{self.data}; });

    py::class_<Text>(module, "Text")
        .def_readonly("id", &Text::id)
        .def_readonly("scores", &Text::scores)
        .def_property_readonly("data", [](const Text& self) { return py::bytes(self.bytes); });

    py::class_<Finished>(module, "Finished")
        .def_readonly("id", &Finished::id)
        .def_readonly("reason", &Finished::reason)
        .def_readonly("scores", &Finished::scores)
        .def_readonly("tokens", &Finished::tokens)
        .def_readonly("tally", &Finished::tally)
        .def_readonly("error", &Finished::error)
        .def_readonly("dead_end", &Finished::dead_end)
        .def_readonly("states", &Finished::states)
        .def_property_readonly("data", [](const Finished& self) { return py::bytes(self.bytes); });
}

}  // namespace reame::bindings
