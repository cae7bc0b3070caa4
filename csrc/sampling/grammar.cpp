#include "sampling/grammar.h"

#include <limits>
#include <stdexcept>

#include "model/utf8.h"
#include "sampling/automaton.h"

namespace reame {
namespace {

using Kind = GrammarRules::Kind;
using State = Automaton::State;

constexpr std::size_t kMostForcedBytes = 256;  // More than a draft holds. Forced text need have no end.
constexpr std::size_t kMostMasks = 256;

class GrammarConstraint final : public Constraint {
public:
    GrammarConstraint(std::shared_ptr<const Lexicon> lexicon, std::shared_ptr<const GrammarRules> rules,
                      std::vector<bool> named)
        : lexicon_(std::move(lexicon)), automaton_(std::move(rules)), named_(std::move(named)) {
        path_.push_back({automaton_.start(), {}, -1});
    }

    bool skip(std::string_view text) {
        automaton_.refuel();
        Place& place = path_.back();
        return std::ranges::all_of(lexicon_->spell(text), [&](Token token) {
            place = after(place, token);
            return place.alive();
        });
    }

    void mask(std::span<float> logits) override {
        const std::vector<bool> allowed = next_tokens();
        for (std::size_t token = 0; token < logits.size(); ++token) {
            if (token >= allowed.size() || !allowed[token])
                logits[token] = -std::numeric_limits<float>::infinity();
        }
    }

    bool advance(Token token) override {
        if (!lexicon_->vocabulary().contains(token)) return false;
        if (lexicon_->ends_generation(token)) return complete();
        automaton_.refuel();
        const Place place = after(path_.back(), token);
        if (!place.alive()) return false;
        if (const Tokens next = forced(); !next.empty() && next.front() != token) return false;
        path_.push_back(place);
        return true;
    }

    void rollback(int count) override {
        if (count < 0 || count >= std::ssize(path_)) throw std::out_of_range("rolled back past the start");
        path_.resize(path_.size() - count);
    }

    Tokens forced() override {
        automaton_.refuel();
        const std::string text = forced_text();
        if (text.empty()) return {};
        Tokens settled;
        Place place = path_.back();
        std::string_view rest = text;
        for (const Token token : spell(text)) {
            if (can_outgrow(place, rest)) break;
            place = after(place, token);
            if (!place.alive()) break;
            settled.push_back(token);
            rest.remove_prefix(lexicon_->text(token).size());
        }
        return settled;
    }

    bool finished() override { return complete() && !automaton_.can_go_on(path_.back().state); }

private:
    struct Place {
        State state = Automaton::kDead;  ///< After the last whole character.
        Utf8Reader reader;
        Token last = -1;

        [[nodiscard]] bool alive() const { return state != Automaton::kDead; }
    };

    [[nodiscard]] bool complete() const {
        return !path_.back().reader.pending() && automaton_.complete(path_.back().state);
    }

    Place after(const Place& from, Token token) {
        Place place = named_[token] ? Place() : after_text(from, lexicon_->text(token));
        if (!from.reader.pending()) {
            const State whole = automaton_.step(from.state, Kind::kToken, token);
            // A place cannot be both inside a character and past a token. The token wins.
            if (whole != Automaton::kDead && place.reader.pending()) place = Place();
            place.state = automaton_.either(place.state, whole);
        }
        place.last = token;
        return place;
    }

    Place after_text(Place place, std::string_view text) {
        if (text.empty()) return {};
        auto& reader = place.reader;
        for (const char byte : text) {
            if (!reader.read(byte)) return {};
            if (!reader.pending())
                place.state = automaton_.step(place.state, Kind::kCharacter, reader.lowest());
            if (!place.alive()) return {};
        }
        const bool stuck = reader.pending() &&
                           !automaton_.takes_character_in(place.state, {reader.lowest(), reader.highest()});
        return stuck ? Place() : place;
    }

    std::vector<bool> next_tokens() {
        std::vector<bool> allowed(named_.size());
        // Left to spell forced text itself, a model that wanted other text picks scraps it never saw.
        if (const Tokens next = forced(); !next.empty()) {
            allowed[next.front()] = true;
            return allowed;
        }
        const Place& place = path_.back();
        const State key = place.reader.pending() ? Automaton::kDead : place.state;
        if (const auto known = masks_.find(key); known != masks_.end()) return known->second;

        for (Token token = 0; token < std::ssize(allowed); ++token) {
            allowed[token] = lexicon_->ends_generation(token) ? complete() : after(place, token).alive();
        }
        if (!complete() && std::ranges::none_of(allowed, std::identity())) {
            throw DeadEnd("the grammar asks for text that this model has no token for");
        }
        if (masks_.size() == kMostMasks) masks_.clear();
        if (key != Automaton::kDead) masks_[key] = allowed;
        return allowed;
    }

    std::string forced_text() {
        std::string text;
        if (path_.back().reader.pending()) return text;
        for (State state = path_.back().state; text.size() < kMostForcedBytes;) {
            const auto character = automaton_.only_character(state);
            if (!character) break;
            append_utf8(text, *character);
            state = automaton_.step(state, Kind::kCharacter, *character);
        }
        return text;
    }

    /// How a text is split depends on what it follows, so the last token goes before it if it stays whole.
    [[nodiscard]] Tokens spell(const std::string& text) const {
        const Token last = path_.back().last;
        if (const std::string before(lexicon_->text(last));
            !before.empty() && !Utf8Reader::is_continuation(before.front())) {
            const Tokens tokens = lexicon_->spell(before + text);
            if (!tokens.empty() && tokens.front() == last) return {tokens.begin() + 1, tokens.end()};
        }
        return lexicon_->spell(text);
    }

    /// Whether one token could hold all of `text` and some of what follows it.
    bool can_outgrow(const Place& place, std::string_view text) {
        return std::ranges::any_of(lexicon_->starting_with(text), [&](Token token) {
            return lexicon_->text(token).size() > text.size() && after(place, token).alive();
        });
    }

    std::shared_ptr<const Lexicon> lexicon_;
    Automaton automaton_;
    std::vector<bool> named_;
    std::vector<Place> path_;  ///< The start, and the place after each token.
    std::unordered_map<State, std::vector<bool>> masks_;
};

}  // namespace

Grammar::Grammar(std::shared_ptr<const Lexicon> lexicon, GrammarRules rules)
    : lexicon_(std::move(lexicon)),
      rules_(std::make_shared<const GrammarRules>(std::move(rules))),
      named_(lexicon_->vocabulary().size()) {
    for (const auto& symbol : rules_->symbols) {
        if (symbol.kind != Kind::kToken) continue;
        for (const auto [first, last] : symbol.values) {
            if (first > last || last >= named_.size()) {
                throw std::invalid_argument("this model has no token " + std::to_string(last));
            }
            std::fill(named_.begin() + first, named_.begin() + last + 1, true);
        }
    }
    try {
        Automaton(rules_).check_rules();
        start()->mask({});  // What would fail at the first token is refused now.
    } catch (const std::runtime_error& error) {
        throw std::invalid_argument(error.what());
    }
}

std::unique_ptr<Constraint> Grammar::start_after(std::string_view lead) const {
    auto constraint = std::make_unique<GrammarConstraint>(lexicon_, rules_, named_);
    return lead.empty() || constraint->skip(lead) ? std::move(constraint) : nullptr;
}

}  // namespace reame
