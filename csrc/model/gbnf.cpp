#include "model/gbnf.h"

#include <llama-grammar.h>

#include <cctype>
#include <stdexcept>

#include "model/model.h"

namespace reame {
namespace {

using Kind = GrammarRules::Kind;

constexpr std::size_t kMostRepeats = 2000;  // llama.cpp drops a larger upper bound without a word.
constexpr std::size_t kMostSymbols = 500'000;

/// Where `closer` next stands unescaped, or the end.
std::size_t find_closer(std::string_view text, std::size_t at, char closer) {
    const bool has_escapes = closer == '"' || closer == ']';
    for (++at; at < text.size() && text[at] != closer; ++at) {
        if (has_escapes && text[at] == '\\') ++at;
    }
    return std::min(at, text.size());
}

std::size_t largest_count(std::string_view bounds) {
    std::size_t largest = 1;
    std::size_t count = 0;
    for (const unsigned char each : bounds) {
        count = std::isdigit(each) != 0 ? (count * 10) + (each - '0') : 0;
        if (count > kMostRepeats) throw std::invalid_argument("a count in {} may be 2000 at most");
        largest = std::max(largest, count);
    }
    return largest;
}

/// The parser writes repetitions out, which could make gigabytes of a short text.
void check_size(std::string_view text) {
    std::size_t total = text.size();
    std::size_t item = 1;
    for (std::size_t at = 0; at < text.size() && total <= kMostSymbols; ++at) {
        const std::size_t start = at;
        if (const auto kind = std::string_view("\"[<").find(text[at]); kind != std::string_view::npos) {
            at = find_closer(text, at, "\"]>"[kind]);
            item = at - start;
        } else if (text[at] == '#') {
            at = std::min(text.find_first_of("\r\n", at), text.size());
        } else if (text[at] == '{') {
            at = find_closer(text, at, '}');
            item *= largest_count(text.substr(start, at - start));
            total += ++item;
        } else if (text[at] == '*' || text[at] == '+' || text[at] == '?') {
            total += ++item;
        } else if (std::isspace(static_cast<unsigned char>(text[at])) == 0) {
            item = 1;
        }
    }
    if (total > kMostSymbols)
        throw std::invalid_argument("it is too large, with its repetitions written out");
}

/// As `parser.parse`, which would print the grammar to stderr and keep its reason to itself.
void read_rules(llama_grammar_parser& parser, const std::string& text) {
    std::size_t first = text.find_first_not_of(" \t\r\n");
    while (first < text.size() && text[first] == '#') {
        first = text.find_first_not_of(" \t\r\n", text.find_first_of("\r\n", first));
    }
    try {
        for (const char* at = &text[std::min(first, text.size())]; *at != '\0';) at = parser.parse_rule(at);
    } catch (const std::exception& error) {
        const std::string_view reason = error.what();  // It ends with all the rest of the text.
        throw std::invalid_argument(reason.ends_with(" at ")
                                        ? std::string(reason) + "the end"
                                        : std::string(reason.substr(0, reason.find_first_of("\r\n"))));
    }
}

void append(GrammarRules& grammar, const llama_grammar_element& element) {
    auto& symbols = grammar.symbols;
    const auto begin_set = [&](Kind kind, bool negated) {
        symbols.push_back({kind, negated, 0, {{element.value, element.value}}});
    };
    switch (element.type) {
        case LLAMA_GRETYPE_END:
        case LLAMA_GRETYPE_ALT:
            symbols.emplace_back();
            break;
        case LLAMA_GRETYPE_RULE_REF:
            symbols.push_back({Kind::kRule, false, static_cast<int>(element.value), {}});
            break;
        case LLAMA_GRETYPE_CHAR_ANY:
            symbols.push_back({Kind::kCharacter, true, 0, {}});
            break;
        case LLAMA_GRETYPE_CHAR:
        case LLAMA_GRETYPE_CHAR_NOT:
            begin_set(Kind::kCharacter, element.type == LLAMA_GRETYPE_CHAR_NOT);
            break;
        case LLAMA_GRETYPE_TOKEN:
        case LLAMA_GRETYPE_TOKEN_NOT:
            begin_set(Kind::kToken, element.type == LLAMA_GRETYPE_TOKEN_NOT);
            break;
        case LLAMA_GRETYPE_CHAR_ALT:
        case LLAMA_GRETYPE_TOKEN_ALT:
            symbols.back().values.push_back({element.value, element.value});
            break;
        case LLAMA_GRETYPE_CHAR_RNG_UPPER:
        case LLAMA_GRETYPE_TOKEN_RNG_UPPER:
            symbols.back().values.back().last = element.value;
            break;
    }
}

}  // namespace

GrammarRules parse_gbnf(const std::string& text, const Model* model) {
    if (text.find('\0') != std::string::npos) throw std::invalid_argument("it holds a NUL character");
    check_size(text);
    llama_grammar_parser parser(model != nullptr ? llama_model_get_vocab(model->handle()) : nullptr);
    read_rules(parser, text);
    if (!parser.symbol_ids.contains("root")) throw std::invalid_argument("it has no rule named 'root'");

    GrammarRules grammar;
    grammar.root = static_cast<int>(parser.symbol_ids.at("root"));
    grammar.rules.resize(parser.symbol_ids.size());
    for (const auto& [name, id] : parser.symbol_ids) {
        if (id >= parser.rules.size() || parser.rules[id].empty()) {
            throw std::invalid_argument("the rule '" + name + "' is not defined");
        }
        auto& rule = grammar.rules.at(id);
        rule.name = name.substr(0, name.find('_'));  // The parser calls a rule's parts "rule_1" and so on.
        for (const auto& element : parser.rules[id]) {
            if (grammar.symbols.empty() || grammar.symbols.back().kind == Kind::kEnd) {
                rule.alternatives.push_back(static_cast<int>(grammar.symbols.size()));
            }
            append(grammar, element);
        }
    }
    return grammar;
}

}  // namespace reame
