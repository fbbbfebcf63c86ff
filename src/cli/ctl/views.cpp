#include "views.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "table.hpp"
#include "text/quote.hpp"

namespace penstock::cli::ctl {
namespace {

using Json = nlohmann::json;

constexpr std::size_t shown_keys = 10;
constexpr std::size_t shown_changes = 10;

std::string indented(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string field(const Json& object, const char* name) {
  const Json& value = object.at(name);
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    return fmt::format("{:.{}f}", number, number > 0 && number < 10 ? 1 : 0);
  }
  if (value.is_array()) return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), ","));
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::int64_t whole(const Json& object, const char* name) { return object.at(name).get<std::int64_t>(); }

std::string rough_length(std::int64_t ms) {
  const auto seconds = static_cast<double>(std::max<std::int64_t>(ms, 0)) / 1000;
  if (seconds < 1) return fmt::format("{}ms", std::max<std::int64_t>(ms, 0));
  if (seconds < 90) return fmt::format("{:.0f}s", seconds);
  if (seconds < 5400) return fmt::format("{:.0f}min", seconds / 60);
  return seconds < 172800 ? fmt::format("{:.0f}h", seconds / 3600)
                          : fmt::format("{:.0f}day", seconds / 86400);
}

/// Its attributes, or failing that its hash.
std::string key_of(const Json& subject) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : subject.at("attributes").get<std::map<std::string, std::string>>()) {
    const bool plain = !value.empty() && value.find_first_of(" \"\\") == std::string::npos;
    pairs.push_back(fmt::format("{}={}", name, plain ? value : quote(value)));
  }
  return pairs.empty() ? subject.value("key", "") : fmt::format("{}", fmt::join(pairs, " "));
}

std::string subject_of(const Json& subject) {
  const std::string key = key_of(subject);
  return field(subject, "name") + (key.empty() ? "" : " for ") + key;
}

std::string node_name(const Json& node) {
  const std::string address = field(node, "address");
  return field(node, "host") + address.substr(std::min(address.size(), address.rfind(':')));
}

std::string headline(const Json& status) {
  const Json& store = status.at("store");
  const std::size_t nodes = status.at("nodes").size();
  std::string out = fmt::format("{} allowed and {} refused a second, on {} node{}, counting in {}\n",
                                field(status, "allowed_per_s"), field(status, "refused_per_s"), nodes,
                                nodes == 1 ? "" : "s", store.at("kind") == "redis" ? "Redis" : "memory");
  const auto warn = [&](const std::string& text) {
    out += text.empty() ? "" : "! " + printable(text) + "\n";
  };
  warn(field(store, "error"));
  if (store.at("whole_fleet") == false) warn("the other nodes cannot be seen without Redis");
  for (const Json& warning : store.at("warnings")) warn(warning);
  for (const Json& node : status.at("nodes")) {
    if (!field(node, "rules_error").empty()) warn(node_name(node) + ": " + field(node, "rules_error"));
  }
  return out;
}

std::string nodes_in(const Json& status) {
  Table table{{"NODE", ">ALLOWED/S", ">REFUSED/S", ">REDIS", "RULES", "VERSION", ">UP"}};
  for (const Json& node : status.at("nodes")) {
    std::string redis =
        field(node, "store_error").empty() ? field(node, "store_round_trip_ms") + "ms" : "away";
    if (status.at("store").at("kind") != "redis") redis.clear();
    table.add({node_name(node), field(node, "allowed_per_s"), field(node, "refused_per_s"), redis,
               field(node, "rules"), field(node, "version"),
               rough_length(whole(status, "now_ms") - whole(node, "started_ms"))});
  }
  return table.text();
}

std::string rules_in(const Json& status) {
  Table policies{{"POLICY", ">ALLOWED/S", ">REFUSED/S", "LIMITS", "BREAKER"}};
  for (const Json& policy : status.at("policies")) {
    policies.add({field(policy, "name"), field(policy, "allowed_per_s"), field(policy, "refused_per_s"),
                  field(policy, "limits"), field(policy, "breaker")});
  }
  Table limits{{"LIMIT", ">ALLOWED/S", ">REFUSED/S", "IN FORCE", "PER", "FROM"}};
  for (const Json& limit : status.at("limits")) {
    const std::string source = field(limit, "source");
    limits.add(
        {field(limit, "name") + (limit.at("shadow") == true ? " (shadow)" : ""),
         field(limit, "allowed_per_s"), field(limit, "refused_per_s"), field(limit, "effective"),
         field(limit, "per"),
         source == "rules" ? source : fmt::format("{} (rules: {})", source, field(limit, "configured"))});
  }
  return policies.text() + limits.text();
}

Table circuit_table() {
  return Table{{"BREAKER", "KEY", "STATE", ">CALLS", ">FAILED", ">OPENS AT", "LAST CHANGE"}};
}

std::string forced_state(const std::string& order) {
  return order == "trip" ? "forced open" : "forced closed";
}

void add_circuit(Table& table, const Json& circuit, const std::string& forced) {
  const std::string state =
      field(circuit, "state") + (field(circuit, "only_on").empty() ? "" : " on one node");
  table.add({field(circuit, "breaker"), key_of(circuit), forced.empty() ? state : forced_state(forced),
             field(circuit, "calls"), field(circuit, "failures"),
             fmt::format("{:.3g}%", 100 * circuit.at("threshold").get<double>()), field(circuit, "reason")});
}

std::string breakers_in(const Json& status) {
  Table table = circuit_table();
  for (const Json& breaker : status.at("breakers")) {
    const std::string forced = field(breaker, "forced");
    if (!breaker.at("per").empty()) {
      const Json& counts = breaker.at("counts");
      const std::string tally = fmt::format("{} closed, {} open", whole(counts, "closed"),
                                            whole(counts, "open") + whole(counts, "half_open"));
      table.add({field(breaker, "name"), "per " + field(breaker, "per"),
                 forced.empty() ? tally : forced_state(forced)});
    }
    for (const Json& circuit : breaker.at("circuits")) add_circuit(table, circuit, field(circuit, "forced"));
  }
  return table.text();
}

std::string queues_in(const Json& status) {
  Table table{{"QUEUE", ">WAITING", ">RUNNING", ">DEAD", ">OLDEST"}};
  for (const Json& queue : status.at("queues")) {
    const Json& counts = queue.at("counts");
    if (counts.is_null()) {
      table.add({field(queue, "name"), "?", "?", "?", "?"});
    } else {
      table.add({field(queue, "name"), field(counts, "waiting"), field(counts, "running"),
                 field(counts, "dead"),
                 whole(counts, "waiting") > 0 ? rough_length(whole(counts, "oldest_ms")) : ""});
    }
  }
  return table.text();
}

std::string doings_in(const Json& status) {
  const auto first = [&](const char* list, std::size_t most) {
    const auto& all = status.at(list).get_ref<const Json::array_t&>();
    return std::span{all}.first(std::min(most, all.size()));
  };
  Table keys{{"MOST REFUSED", "BY", ">LAST MINUTE", "HASH"}};
  for (const Json& key : first("refused_keys", shown_keys))
    keys.add({key_of(key), field(key, "limit"), field(key, "refusals"), field(key, "key")});

  Table orders{{"ORDER ON", "EFFECT", "ENDS", "BY", "HASH"}};
  for (const Json& order : status.at("orders")) {
    orders.add({subject_of(order), field(order, "effect"),
                order.at("until_ms").is_null()
                    ? "when lifted"
                    : "in " + rough_length(whole(order, "until_ms") - whole(status, "now_ms")),
                field(order, "by"), field(order, "key")});
  }
  Table changes{{"TIME", "CHANGE TO", "EVENT", "DETAIL"}};
  for (const Json& change : first("changes", shown_changes)) {
    changes.add({fmt::format("{:%T}", fmt::localtime(whole(change, "time_ms") / 1000)),
                 field(change, "name").empty() ? "rules" : subject_of(change), field(change, "event"),
                 field(change, "detail")});
  }
  const std::int64_t unlisted =
      status.value("order_count", std::int64_t{0}) - std::ssize(status.at("orders"));
  return keys.text() + orders.text() + (unlisted > 0 ? fmt::format("and {} older orders\n", unlisted) : "") +
         changes.text();
}

std::string inspection_in(const Json& answer) {
  Table limits{{"LIMIT", "IN FORCE", "STATE", ">LEFT", ">OF", ">RETRY IN", ">FULL IN"}};
  for (const Json& limit : answer.at("limits")) {
    const auto wait = [&](const char* name) -> std::string {
      if (limit.at(name).is_null()) return "never";
      return whole(limit, name) > 0 ? rough_length(whole(limit, name)) : "";
    };
    limits.add({field(limit, "name"), field(limit, "effective"),
                field(limit, "state") + (limit.at("degraded") == true ? " (degraded)" : ""),
                field(limit, "remaining"), field(limit, "limit"), wait("retry_after_ms"),
                wait("reset_after_ms")});
  }
  Table circuits = circuit_table();
  if (const Json& circuit = answer.at("breaker"); !circuit.is_null())
    add_circuit(circuits, circuit, field(circuit, "forced"));
  return (limits.text() + circuits.text()).erase(0, 1);
}

std::string dead_jobs_in(const Json& answer) {
  Table table{{"JOB", "DIED", ">ATTEMPTS", ">BYTES", "CAUSE"}};
  for (const Json& job : answer.at("jobs")) {
    table.add({field(job, "id"), fmt::format("{:%F %T}", fmt::localtime(whole(job, "died_ms") / 1000)),
               field(job, "attempts"), field(job, "bytes"), field(job, "cause")});
  }
  return fmt::format("{} of {} dead jobs\n{}", answer.at("jobs").size(), whole(answer, "dead"), table.text());
}

std::string outcome_in(const Json& answer) {
  if (answer.contains("reset"))
    return subject_of(answer["reset"]) + " is reset" +
           (answer.value("still_banned", false) ? ", but an order still bans it; unban lifts that" : "") +
           (answer.value("still_tripped", false) ? ", but an order still forces it open; auto lifts that"
                                                 : "");
  if (answer.contains("redriven")) {
    return fmt::format("{} put back{}", whole(answer, "redriven"),
                       answer.at("full") == true ? "; the queue has no room for the rest" : "");
  }
  if (answer.contains("order")) {
    const Json& order = answer["order"];
    return fmt::format("{} is {} {}", subject_of(order), field(order, "effect"),
                       order.at("until_ms").is_null()
                           ? "until that is lifted"
                           : "for " + rough_length(whole(order, "until_ms") - whole(order, "given_ms")));
  }
  if (const Json& order = answer.at("lifted"); !order.is_null())
    return fmt::format("{} is no longer {}", subject_of(order), field(order, "effect"));
  return answer.value("earned_ban_cleared", false)
             ? "there was no such order; any ban that the key had earned has ended"
             : "there was no such order, so nothing has changed";
}

}  // namespace

std::string in_plain_text(const AdminRequest& request, const std::string& answer) {
  const Json json = Json::parse(answer);
  if (request.changes) return printable(outcome_in(json)) + "\n";
  if (request.verb == "inspect") return inspection_in(json);
  if (request.verb == "dead") return dead_jobs_in(json);
  return headline(json) + nodes_in(json) + rules_in(json) + breakers_in(json) + queues_in(json) +
         doings_in(json);
}

std::string as_json(const std::string& answer) { return indented(Json::parse(answer)); }

std::string as_json(const Error& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return indented(
      {{"detail", error.what()}, {"status", refusal != nullptr ? Json(refusal->status) : Json()}});
}

}  // namespace penstock::cli::ctl
