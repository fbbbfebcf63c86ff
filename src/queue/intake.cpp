#include "queue/intake.hpp"

#include <fmt/core.h>

#include <utility>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::queue {
namespace {

class Intake : public std::enable_shared_from_this<Intake> {
 public:
  Intake(engine::Desk& desk, Shelf& shelf, Parcel parcel, SubmissionCallback done)
      : desk_(desk), shelf_(shelf), parcel_(std::move(parcel)), done_(std::move(done)) {}

  void begin() {
    if (!parcel_.admission) {
      add();
    } else if (!parcel_.keyed) {
      admit();
    } else {
      // Whoever sends a job again must hear that it is in, even with none of `admit` left.
      shelf_.look(parcel_.job.id, [self = shared_from_this()](Found found) {
        found.kind == Found::Kind::absent ? self->admit() : self->answer(std::move(found));
      });
    }
  }

 private:
  void ask(engine::Job& job, DecisionCallback done) {
    if (const std::optional<Decision> decision = desk_.check(job, done)) done(*decision);
  }

  void admit() {
    ask(parcel_.admission->check, [self = shared_from_this()](const Decision& decision) {
      self->decision_ = decision;
      if (decision.allowed) {
        self->add();
      } else if (decision.reason == Reason::unavailable) {
        self->done_(unstored());
      } else {
        self->refuse();
      }
    });
  }

  /// What spent `admit` may have been this very job, sent twice at once.
  void refuse() {
    if (!parcel_.keyed) {
      done_(refusal());
      return;
    }
    shelf_.look(parcel_.job.id, [self = shared_from_this()](Found found) {
      if (found.kind != Found::Kind::present) {
        self->done_(self->refusal());
        return;
      }
      self->decision_ = {};
      self->answer(std::move(found));
    });
  }

  void add() {
    NewJob& job = parcel_.job;
    shelf_.add({job.id, job.line, job.print, std::move(job.payload)}, [self =
                                                                           shared_from_this()](Found found) {
      if (!self->parcel_.admission || found.kind == Found::Kind::added ||
          found.kind == Found::Kind::unanswered) {
        self->answer(std::move(found));
      } else {
        self->ask(self->parcel_.admission->refund, [self, found](const Decision&) { self->answer(found); });
      }
    });
  }

  [[nodiscard]] Submission refusal() const {
    return {SubmitOutcome::refused,
            fmt::format("the job was refused by {}: {}", quote(decision_.by), to_string(decision_.reason)),
            decision_};
  }

  void answer(Found found) {
    const QueueRule& rule = parcel_.rule->rule;
    const bool repeated = found.kind == Found::Kind::present;
    if (repeated && found.record.print != parcel_.job.print) {
      done_({SubmitOutcome::conflict,
             fmt::format("the idempotency key is that of job {}, which has another body, cost or attributes",
                         parcel_.job.id)});
    } else if (repeated || found.kind == Found::Kind::added) {
      done_(
          {SubmitOutcome::accepted, "", decision_, parcel_.job.id, std::move(found.record.status), repeated});
    } else if (found.kind == Found::Kind::too_many) {
      done_({SubmitOutcome::full,
             fmt::format("queue {} is full: its max_length is {}", quote(rule.name), rule.max_length)});
    } else if (found.kind == Found::Kind::too_much) {
      done_({SubmitOutcome::full, fmt::format("queue {} is full: its max_bytes is {}, dead jobs included",
                                              quote(rule.name), rules::format_size(rule.max_bytes))});
    } else if (found.kind == Found::Kind::no_memory) {
      done_({SubmitOutcome::full,
             fmt::format("queue {} is full: Redis is at or near its maxmemory", quote(rule.name))});
    } else {
      done_(unstored());
    }
  }

  engine::Desk& desk_;
  Shelf& shelf_;
  Parcel parcel_;
  SubmissionCallback done_;
  Decision decision_;
};

}  // namespace

void take_in(engine::Desk& desk, Shelf& shelf, Parcel parcel, SubmissionCallback done) {
  std::make_shared<Intake>(desk, shelf, std::move(parcel), std::move(done))->begin();
}

Submission unstored() {
  return {SubmitOutcome::unavailable,
          "Redis is away or overloaded, so the job may not be stored; send it again with the same "
          "idempotency key"};
}

}  // namespace penstock::queue
