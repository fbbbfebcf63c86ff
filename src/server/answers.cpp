#include "server/answers.hpp"

#include <algorithm>

#include "store/step.hpp"

namespace penstock::server {
namespace {

/// Room for this many is kept between requests.
constexpr std::size_t kept_answers = 128;

template <class Answer>
void forget(std::vector<Answer>& answers) {
  if (answers.capacity() > kept_answers) std::vector<Answer>{}.swap(answers);
  answers.clear();
}

}  // namespace

std::size_t Answers::check(engine::Job& job) {
  const std::size_t position = decisions_.size();
  DecisionCallback done = [this, position](const Decision& later) {
    decisions_[position] = later;
    if (undecided_ == 1 && !later.degraded) {
      context_.store_heard_at = Steady::now();
      context_.quickest_answer = std::min(context_.quickest_answer, context_.store_heard_at - asked_at_);
    }
    arrived();
  };
  if (std::optional<Decision> decision = context_.desk.check(job, done)) {
    decisions_.push_back(std::move(*decision));
  } else {
    decisions_.push_back(store::unavailable());
    if (undecided_++ == 0) asked_at_ = Steady::now();
  }
  return position;
}

template <class Ask>
std::size_t Answers::await_receipt(Ask ask) {
  const std::size_t position = receipts_.size();
  receipts_.emplace_back();
  // The extra one keeps an answer that comes at once from being taken for a late one.
  undecided_ += 2;
  ask([this, position](const Receipt& receipt) {
    receipts_[position] = receipt;
    arrived();
  });
  --undecided_;
  return position;
}

std::size_t Answers::report(const engine::Stub& stub, const Report& report) {
  return await_receipt([&](auto done) { context_.desk.report(stub, report, done); });
}

std::size_t Answers::renew(const engine::Stub& stub) {
  return await_receipt([&](auto done) {
    context_.desk.renew(stub, [done](TicketStatus status) { done({.status = status}); });
  });
}

void Answers::arrived() {
  if (--undecided_ == 0) on_decided_();
}

void Answers::clear() {
  forget(decisions_);
  forget(receipts_);
}

}  // namespace penstock::server
