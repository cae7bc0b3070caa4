#include "model/tokenizer.h"

#include <pybind11/native_enum.h>

#include "bindings/bindings.h"

namespace reame::bindings {
namespace {

using Text = std::string;
using Triples = std::vector<std::tuple<Text, Text, Text>>;
using Messages = std::vector<std::tuple<Text, Text, Text, Text, Text, Triples>>;

template <typename Struct>
std::vector<Struct> structs_of(const Triples& triples) {
    std::vector<Struct> structs;
    for (const auto& [first, second, third] : triples) structs.push_back({first, second, third});
    return structs;
}

Chat chat(const Tokenizer& tokenizer, const Messages& given, const Triples& tools, bool may_call,
          bool several_calls, bool thinking, bool constrained, bool begun,
          const std::map<Text, Text>& variables) {
    std::vector<Message> messages;
    for (const auto& [role, content, reasoning, name, tool_call_id, calls] : given) {
        messages.push_back({role, content, reasoning, name, tool_call_id, structs_of<ToolCall>(calls)});
    }
    return tokenizer.chat(messages, {structs_of<Tool>(tools), may_call, several_calls, thinking, constrained,
                                     begun, variables});
}

std::tuple<Text, Text, Triples> read(const Chat& chat, const Text& answer, Progress progress) {
    const Message message = chat.read(answer, progress);
    Triples calls;
    for (const auto& [id, name, arguments] : message.tool_calls) calls.emplace_back(id, name, arguments);
    return {message.content, message.reasoning, calls};
}

}  // namespace

void bind_tokenizer(py::module_& module) {
    py::register_local_exception<CannotThink>(module, "CannotThink");

    py::native_enum<Progress>(module, "Progress", "enum.Enum")
        .value("growing", Progress::kGrowing)
        .value("cut_short", Progress::kCutShort)
        .value("complete", Progress::kComplete)
        .finalize();

    py::classh<Chat>(module, "Chat")
        .def_readonly("tokens", &Chat::tokens)
        .def_readonly("markers", &Chat::markers)
        .def_readonly("stops", &Chat::stops)
        .def_readonly("thinking_ends", &Chat::thinking_ends)
        .def_readonly("bridge", &Chat::bridge)
        .def_readonly("call_grammar", &Chat::call_grammar)
        .def_readonly("call_cues", &Chat::call_cues)
        .def_readonly("call_lead", &Chat::call_lead)
        .def_property_readonly("has_parts", &Chat::has_parts)
        .def("read", &read, "answer"_a, "progress"_a, WithoutGil());

    py::classh<Tokenizer>(module, "Tokenizer")
        .def(py::init<std::shared_ptr<const Model>>(), "model"_a)
        .def("encode", &Tokenizer::encode, "text"_a, py::kw_only(), "begins"_a = true, WithoutGil())
        .def("encode_text", &Tokenizer::encode_text, "text"_a, py::kw_only(), "begins"_a, WithoutGil())
        .def("frame", &Tokenizer::frame)
        .def("encode_gap", &Tokenizer::encode_gap, "prefix"_a, "suffix"_a, WithoutGil())
        .def(
            "decode",
            [](const Tokenizer& self, const Tokens& tokens) { return py::bytes(self.decode(tokens)); },
            "tokens"_a)
        .def("chat", &chat, "messages"_a, py::kw_only(), "tools"_a = py::list(), "may_call"_a = false,
             "several_calls"_a = false, "thinking"_a = false, "constrained"_a = false, "begun"_a = false,
             "variables"_a = py::dict(), WithoutGil())
        .def("knows_tools", &Tokenizer::knows_tools, WithoutGil())
        .def("suppressed", &Tokenizer::suppressed)
        .def("description", &Tokenizer::description);
}

}  // namespace reame::bindings
