#include "engine/engine.h"

#include <algorithm>
#include <stdexcept>

namespace reame {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {
    using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

const Reading& reading_of(const Sequence& sequence) {
    if (!sequence.request.reading) throw std::logic_error("a sequence that generates was asked to read");
    return *sequence.request.reading;
}

}  // namespace

Engine::Engine(std::shared_ptr<Backend> backend, const EngineOptions& options)
    : backend_(std::move(backend)),
      resident_(*backend_),
      exchange_(*backend_, resident_, events_, options.has_store),
      scheduler_(backend_->limits(), options.parallel, resident_, exchange_),
      speculator_(*backend_, resident_, options.experience) {}

bool Engine::step() {
    try {
        const bool received = receive();
        scheduler_.admit();
        const Ready sequences = ready();
        const bool urgent = std::ranges::any_of(sequences, [](const Sequence* s) {
            return s->request.tier < Tier::kDefault || s->tally.generated > 0;
        });
        const int prefill_tokens = pacer_.prefill_tokens(urgent);

        speculator_.draft(sequences, prefill_tokens, scheduler_.spare_cells());
        const Batch batch = assemble(sequences, prefill_tokens);
        read(sequences, batch);
        run(sequences, batch);
        accept(sequences, batch);
        const bool retired = emit();
        return received || retired || !sequences.empty();
    } catch (const std::exception& error) {
        fail_running(error.what());
        return true;
    }
}

bool Engine::receive() {
    std::vector<Command> commands = commands_.take();
    for (Command& command : commands) {
        std::visit(Overloaded{[&](Request& request) { scheduler_.add(std::move(request)); },
                              [&](Cancel& cancel) { scheduler_.cancel(cancel); },
                              [&](Supply& supply) { scheduler_.supply(supply); },
                              [&](Clear&) { resident_.clear(); }},
                   command);
    }
    if (!commands.empty()) emit();  // What was cancelled frees its slot before the next admission.
    return !commands.empty();
}

/// The sequences that have something to compute. A prompt that was wanted only in memory ends here.
Engine::Ready Engine::ready() {
    Ready sequences;
    for (Sequence& sequence : scheduler_.running()) {
        if (sequence.parked || scheduler_.precedence().sits_out(sequence)) continue;
        if (resident_.length(sequence.slot) == sequence.length()) {
            sequence.finish = FinishReason::kLength;
        } else {
            sequences.push_back(&sequence);
        }
    }
    return sequences;
}

Batch Engine::assemble(const Ready& sequences, int prefill_tokens) const {
    const Limits& limits = backend_->limits();
    std::vector<BatchInput> inputs;
    int room = limits.batch_tokens;
    int spare_logits = limits.batch_logits;
    for (const Sequence* sequence : sequences) {
        const int computed = resident_.length(sequence->slot);
        const auto checkpoint = sequence->checkpoints.upper_bound(computed);
        const bool pauses = !limits.rewinds && checkpoint != sequence->checkpoints.end();
        const auto& reading = sequence->request.reading;
        const int end =
            sequence->secluded ? sequence->length() : sequence->prefix().value_or(sequence->length());
        inputs.push_back({.slot = sequence->slot,
                          .root = sequence->request.root,
                          .tokens = sequence->tokens,
                          .computed = computed,
                          .stop = pauses ? std::min(*checkpoint, end) : end,
                          .reusable = static_cast<int>(sequence->reusable().size()),
                          .scores = sequence->scores_prompt(),
                          .generates = sequence->tokens_left() > 0,
                          .reads = reading && sequence->secluded,
                          .whole = !limits.causal,
                          .draft = sequence->draft.tokens,
                          .passed_over = sequence->passed_over});
        room -= sequence->draft.size() + (inputs.back().pending() == 1 ? 1 : 0);
        if (!reading) spare_logits -= sequence->draft.size() + 1;
    }
    return assemble_batch(inputs, std::min(prefill_tokens, room), spare_logits);
}

/// The pass of the sequences that read. The controller never hears of it, since its cost is not a whole
/// one's.
void Engine::read(const Ready& sequences, const Batch& batch) {
    const int width = static_cast<int>(batch.read_entries.size());
    if (width == 0) return;
    std::set<int> layers;
    for (const auto& share : batch.read_shares) layers.merge(reading_of(*sequences[share.input]).layers());
    if (!resident_.make_room(width)) throw std::logic_error("a batch was assembled without room for it");

    const auto start = Clock::now();
    try {
        backend_->read(batch.read_entries, std::vector(layers.begin(), layers.end()));
    } catch (const std::exception& error) {
        for (const auto& share : batch.read_shares) fail(*sequences[share.input], error.what());
        return;
    }
    const double seconds = backend_->pass_seconds(seconds_since(start));
    pacer_.observe(width, seconds * backend_->limits().layers / *layers.rbegin());

    for (const auto& share : batch.read_shares) {
        Sequence& sequence = *sequences[share.input];
        for (int index = share.first_entry; index < share.first_entry + share.tokens; ++index) {
            const BatchEntry& entry = batch.read_entries[index];
            resident_.append(entry.slot, {&entry.token, 1});
            sequence.states.add(reading_of(sequence), entry.position, *backend_, index);
        }
        sequence.tally.computed += share.tokens;
        scheduler_.precedence().charge(sequence.request, share.tokens);
        if (resident_.length(sequence.slot) == sequence.length()) sequence.finish = FinishReason::kLength;
    }
}

void Engine::run(const Ready& sequences, const Batch& batch) {
    const int width = static_cast<int>(batch.entries.size());
    if (width == 0) return;
    for (const auto& share : batch.shares) speculator_.prepare(*sequences[share.input], share);
    if (!resident_.make_room(width)) throw std::logic_error("a batch was assembled without room for it");

    const auto start = Clock::now();
    backend_->run(batch.entries);
    const double seconds = backend_->pass_seconds(seconds_since(start));
    for (const BatchEntry& entry : batch.entries) resident_.append(entry.slot, {&entry.token, 1});
    pacer_.observe(width, seconds);
    speculator_.observe(batch, seconds);
}

void Engine::accept(const Ready& sequences, const Batch& batch) {
    for (std::size_t index = 0; index < sequences.size(); ++index) {
        int& passed_over = sequences[index]->passed_over;
        passed_over = batch.first_prompt.value_or(index) == index ? 0 : passed_over + 1;
    }
    for (const auto& share : batch.shares) {
        Sequence& sequence = *sequences[share.input];
        const int begin = batch.entries[share.first_entry].position;
        const int end = begin + share.tokens;
        sequence.tally.computed +=
            std::max(0, std::min(end, static_cast<int>(sequence.request.prompt.size())) - begin);
        if (!backend_->limits().rewinds && share.drafted == 0 && sequence.checkpoints.contains(end)) {
            resident_.checkpoint(sequence.slot);
            exchange_.save_due(sequence);
        }
        score_prompt(sequence, share, begin);
        if (share.samples) speculator_.verify(sequence, share);
        scheduler_.precedence().charge(sequence.request, share.tokens + share.drafted);
        sequence.reached = std::max(sequence.reached, resident_.length(sequence.slot));
        if (sequence.request.search && !sequence.scores_prompt()) next_branch(sequence);
    }
    for (const auto& share : batch.shares) {
        if (share.samples && sequences[share.input]->finish) speculator_.settle(*sequences[share.input]);
    }
}

void Engine::score_prompt(Sequence& sequence, const Batch::Share& share, int begin) {
    while (sequence.scores_prompt() && sequence.scored <= begin + share.tokens) {
        sequence.score(backend_->logits(share.first_entry + sequence.scored - 1 - begin));
    }
}

/// A search runs its branches one after another in one slot. A recurrent model cannot go back to the end of
/// the prompt, and takes it over again from the copy that was kept when the slot was secluded.
void Engine::next_branch(Sequence& sequence) {
    const auto branch = sequence.request.search->next();
    if (!branch) {
        sequence.finish = FinishReason::kLength;
        return;
    }
    const int prompt = static_cast<int>(sequence.request.prompt.size());
    if (sequence.secluded) resident_.truncate(sequence.slot, backend_->limits().rewinds ? prompt : 0);
    sequence.tokens.resize(prompt);
    sequence.tokens.insert(sequence.tokens.end(), branch->begin(), branch->end());
    sequence.scored = prompt + 1;
}

/// True when a request has finished.
bool Engine::emit() {
    for (Sequence& sequence : scheduler_.running()) {
        if (sequence.request.stream && !sequence.finish && sequence.tally.generated > 0) {
            Text text{sequence.request.id, sequence.text.take_settled(), std::exchange(sequence.scores, {})};
            if (!text.bytes.empty() || !text.scores.tokens.empty()) events_.push(std::move(text));
        }
        exchange_.save_due(sequence);
    }
    std::vector<Finished> finished = scheduler_.retire();
    {
        const std::scoped_lock lock(load_mutex_);
        load_ = {.running = static_cast<int>(scheduler_.running().size()),
                 .waiting = static_cast<int>(scheduler_.waiting().size()),
                 .cells_used = resident_.used_cells(),
                 .cells_pinned = backend_->limits().cells - resident_.unpinned_cells(),
                 .preemptions = scheduler_.preemptions(),
                 .drafted = speculator_.drafted_last()};
        if (!finished.empty()) experience_ = speculator_.experience();
    }
    for (Finished& event : finished) events_.push(std::move(event));
    return !finished.empty();
}

/// After a failed step nobody knows what the running slots hold. Waiting requests are unharmed.
void Engine::fail_running(const std::string& error) {
    for (Sequence& sequence : scheduler_.running()) fail(sequence, error);
    emit();
}

void Engine::fail(Sequence& sequence, const std::string& error) {
    resident_.truncate(sequence.slot, 0);
    if (sequence.fork >= 0) resident_.release(std::exchange(sequence.fork, -1));
    sequence.finish = FinishReason::kError;
    sequence.error = error;
}

bool Engine::post(Command command) {
    if (const auto* request = std::get_if<Request>(&command)) check(*request);
    return commands_.push(std::move(command));
}

bool Engine::post_together(const std::vector<Request>& requests) {
    for (const Request& request : requests) check(request);
    std::vector<Command> commands(requests.begin(), requests.end());
    return commands_.push_together(commands);
}

void Engine::check(const Request& request) const {
    const auto known = [&](Token token) { return backend_->vocabulary().contains(token); };
    if (!std::ranges::all_of(request.prompt, known) ||
        !std::ranges::all_of(request.sampling.logit_bias,
                             [&](const auto& bias) { return known(bias.first); })) {
        throw std::invalid_argument("a token is not in the model's vocabulary");
    }
    if (const auto& scoring = request.scoring;
        scoring && (request.scored_from < 1 || request.scored_from > std::ssize(request.prompt) ||
                    scoring->likeliest < 0)) {
        throw std::invalid_argument("a request asks for scores that do not exist");
    }
    if (request.search &&
        (request.max_tokens != 0 || request.scoring || request.reading ||
         !request.search->tree().suits(backend_->vocabulary(),
                                       backend_->limits().sequence_tokens - std::ssize(request.prompt)))) {
        throw std::invalid_argument("a request asks for labels that cannot be scored");
    }
    if (request.reading && (request.max_tokens != 0 || request.scoring ||
                            !request.reading->suits(request.prompt, backend_->limits()))) {
        throw std::invalid_argument("a request asks for states that do not exist");
    }
    if (!request.reading && !backend_->limits().causal) {
        throw std::invalid_argument("this model can only read");
    }
    if (request.prompt.empty() || request.max_tokens < 0 ||
        std::ssize(request.prompt) + request.max_tokens > backend_->limits().sequence_tokens) {
        throw std::invalid_argument("a request is empty, or longer than the context");
    }
}

std::vector<Event> Engine::events(bool wait) {
    if (wait) events_.wait();
    return events_.take();
}

Load Engine::load() const {
    const std::scoped_lock lock(load_mutex_);
    return load_;
}

Experience Engine::experience() const {
    const std::scoped_lock lock(load_mutex_);
    return experience_;
}

void Engine::start() {
    thread_ = std::thread([this] {
        while (!commands_.closed()) {
            if (!step()) commands_.wait();
        }
    });
}

void Engine::stop() {
    std::call_once(stopped_, [this] {
        commands_.close();
        if (thread_.joinable()) thread_.join();
        try {
            receive();
            scheduler_.cancel_all();
            emit();
        } catch (const std::exception& error) {
            scheduler_.cancel_all();
            fail_running(error.what());
        }
        events_.close();
    });
}

}  // namespace reame
