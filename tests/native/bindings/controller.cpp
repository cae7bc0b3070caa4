#include "draft/controller.h"

#include "bindings/testing.h"

namespace reame::bindings {
namespace {

/// The length that each draft, given by its chances, is cut to.
std::vector<int> trim(Controller& controller, const std::vector<std::vector<float>>& chances, int room,
                      int depth) {
    std::vector<Draft> drafts(chances.size());
    std::vector<Controller::SequenceDraft> sequences;
    for (std::size_t i = 0; i < chances.size(); ++i) {
        drafts[i].tokens.resize(chances[i].size());
        for (const float chance : chances[i]) drafts[i].steps.push_back({chance, nullptr, std::nullopt});
        sequences.push_back({&drafts[i], depth});
    }
    controller.trim(sequences, room);
    std::vector<int> lengths(drafts.size());
    std::ranges::transform(drafts, lengths.begin(), &Draft::size);
    return lengths;
}

void observe(Controller& controller, int width, double seconds, int depth) {
    Draft none;
    const Controller::SequenceDraft sequence{&none, depth, width};
    controller.observe({&sequence, 1}, seconds);
}

Experience experience(const Controller& controller) {
    Experience learned;
    controller.save(learned);
    return learned;
}

}  // namespace

void bind_controller(py::module_& module) {
    py::class_<Controller>(module, "Controller")
        .def(py::init<int, bool, Experience>(), "widest"_a, "rewinds"_a = true, "experience"_a = py::dict())
        .def("trim", &trim, "chances"_a, "room"_a, "depth"_a = 0)
        .def("observe", &observe, "width"_a, "seconds"_a, "depth"_a = 0)
        .def("experience", &experience);
}

}  // namespace reame::bindings
