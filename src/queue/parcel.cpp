#include "queue/parcel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "queue/fit.hpp"
#include "queue/lines.hpp"
#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::queue {
namespace {

constexpr std::size_t max_key_bytes = 255;
constexpr std::size_t max_attribute_bytes = 32768;

std::optional<std::string> fault_in(Attributes attributes, const SubmitOptions& options) {
  if (options.cost < 1) return "a job's cost must be at least 1";
  if (options.idempotency_key.size() > max_key_bytes) return "an idempotency key is at most 255 bytes";
  // It goes into a header.
  const auto fits = [](char letter) { return (letter >= ' ' && letter <= '~') || letter == '\t'; };
  if (options.content_type.size() > max_content_type_bytes ||
      !std::ranges::all_of(options.content_type, fits))
    return "a content type is at most 255 printable ASCII characters";
  std::size_t bytes = 0;
  for (const Attribute& attribute : attributes) {
    if (std::ranges::count(rules::reserved_attributes, attribute.name()) > 0)
      return fmt::format("{} is a reserved word, not an attribute of a job", quote(attribute.name()));
    bytes += attribute.name().size() + attribute.value().size();
  }
  if (bytes > max_attribute_bytes) return "a job's attributes are at most 32 KiB together";
  return std::nullopt;
}

}  // namespace

std::optional<Fault> Parcel::pack(engine::Engine& engine, const rules::Queue& queue, std::string_view body,
                                  Attributes attributes, const SubmitOptions& options) {
  if (body.size() > max_body_bytes) return Fault{"a job's body is at most 1 MiB", true};
  rule = share(queue);
  const engine::Request take{store::Action::take, attributes, options.cost, false};
  engine::Job check;
  std::optional<std::string> fault = fault_in(attributes, options);
  if (!fault) fault = make_job(engine, *queue.policy, take, check);
  if (!fault) fault = never_fits(engine, check, attributes, Stage::submitted);
  if (!fault && queue.admit != nullptr) {
    admission = std::make_shared<Admission>();
    fault = make_job(engine, *queue.admit, take, admission->check);
    if (!fault)
      fault = make_job(engine, *queue.admit, {store::Action::refund, attributes, options.cost},
                       admission->refund);
  }
  if (fault) return Fault{std::move(*fault)};

  keyed = !options.idempotency_key.empty();
  wait = std::min(options.wait, max_wait);
  job = {make_id(queue.name.text, options.idempotency_key), line_of(check, attributes),
         keyed ? print_of(body, attributes, options.cost) : Mark{}, payload_of(body, attributes, options)};
  if (std::cmp_greater(job.payload.size(), queue.rule.max_bytes)) {
    return Fault{fmt::format("the job is larger than the whole of queue {}, whose max_bytes is {}",
                             quote(queue.name.text), rules::format_size(queue.rule.max_bytes)),
                 true};
  }
  return std::nullopt;
}

}  // namespace penstock::queue
