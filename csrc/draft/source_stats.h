#pragma once

#include "draft/calibration.h"
#include "draft/experience.h"

namespace reame {

/// What time is worth at this step, in seconds.
struct Prices {
    double token = 0;  ///< What a token costs when it is not drafted, and so what an accepted one saves.
    double width = 0;  ///< What one more token adds to the pass.
};

/// One source's statistics: how often it is right, what asking it costs, and so whether to ask.
class SourceStats {
public:
    SourceStats(std::string name, const Experience& experience);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] Calibration& calibration() { return calibration_; }

    /// Whether its guesses cost too little to be worth a thought.
    [[nodiscard]] bool is_free(int backlog, const Prices& prices) const;
    /// Whether to ask a costly source. The draft so far is accepted with `chance`, and the free sources
    /// would get its next token right with `rival`. A backlog is paid once, for all of `tokens_left`.
    [[nodiscard]] bool is_worth_asking(float chance, float rival, int backlog, int tokens_left,
                                       const Prices& prices);

    /// `backlog` is how many tokens it caught up on meanwhile.
    void note_guess(double seconds, int backlog);
    void note_outcome(bool right);
    /// Time that the model spent, of which a little may go on trying a source that has not been paying.
    void earn(double seconds);
    void save(Experience& experience) const;

private:
    std::string name_;
    Calibration calibration_;
    // A new source is taken to be free and good, so that it gets tried.
    double accuracy_ = 0.7;
    double guess_seconds_ = 0;
    double backlog_token_seconds_ = 0;
    double credit_seconds_ = 0;
    int probes_left_ = 0;
};

}  // namespace reame
