// A batch of plans as the script takes it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/outage/outbox.hpp"
#include "store/plan.hpp"

namespace penstock::store {

/// script/step.lua, with its modules.
std::string_view step_script();

/// What the script is told of a call as a whole.
struct CallSettings {
  std::optional<CallId> id{};
  /// The latest time that Redis has shown, from which the script can tell that its clock has stepped back.
  Instant latest_time{};
  /// For tests: in place of Redis's time.
  std::optional<Instant> now{};
};

/// Folds plans into runs of like plans, and writes them out for the script. Keys are numbered from zero.
class Program {
 public:
  void clear();
  /// Keys are added in the order of their numbers, before the first plan that uses them.
  void add_key(const rules::Limit& limit);
  /// `keys` matches the claims.
  void add_plan(const Demand& demand, std::span<const std::uint16_t> keys);
  /// See Task::mark. The script makes these before it applies any plan.
  void add_give_back(std::uint16_t key, std::int64_t units, Instant mark);

  /// The script's first argument.
  std::string_view encode(const CallSettings& call);
  /// After encode, whose result it ends: the second argument, or nothing.
  std::string_view encode_give_backs();
  /// After encode: the keys' numbers, in the order in which the script takes them and answers for them.
  [[nodiscard]] std::span<const std::uint16_t> key_order() const { return key_order_; }

 private:
  struct Key {
    std::uint16_t limit = 0;  ///< Unless it holds slots or is a guard's.
    const algorithms::Slots* slots = nullptr;
    bool of_a_guard = false;
    std::uint16_t runs = 0;
    std::uint16_t last_run = 0;
    std::uint16_t shared_position =
        0;  ///< From 1, among the shared keys or, for slots and guards, among all.
    bool given_back = false;
    bool lone = false;  ///< One take has it to itself.
  };
  struct GiveBack {
    std::uint16_t key = 0;
    std::int64_t units = 0;
    Instant mark;
  };
  struct Part {
    std::uint16_t key = 0;
    std::int64_t need = 0;  ///< For a slot, how many there are.
    std::int64_t units = 0;
    std::int64_t kept = 0;
  };
  /// As encode_guards describes, but with keys by their numbers.
  struct Guard {
    bool is_ban = false;
    std::int64_t claim = 0;
    std::uint16_t key = 0;
    std::array<std::int64_t, 5> settings{};
  };
  struct Run {
    Action action = Action::take;
    std::uint16_t times = 1;
    std::uint16_t first_part = 0;
    std::uint16_t parts = 0;
    std::uint16_t slots = 0;  ///< How many of the parts.
    std::uint16_t first_guard = 0;
    std::uint16_t guards = 0;
    TicketId ticket = 0;
  };

  [[nodiscard]] std::span<const Part> parts_of(const Run& run) const {
    return std::span{parts_}.subspan(run.first_part, run.parts);
  }
  Run* run_to_join(Action action, std::span<const Claim> claims, std::span<const std::uint16_t> keys);
  void add_guard(std::span<const Claim> claims, std::span<const std::uint16_t> keys, std::size_t index);
  [[nodiscard]] const Part* lone_part(const Run& run) const;
  [[nodiscard]] bool is_lone_slot(const Run& run) const;
  void place_lone_key(const Part& part);
  void encode_lone_groups();
  void encode_shared_keys();
  void place_key(std::uint16_t number);
  void add_ticket(const Run& run);
  void encode_lone_slots(Action action);
  void encode_parts(const Run& run);
  std::size_t encode_with_lone_key(const Run& run, const Part& lone, std::size_t last_start);
  void encode_guards(const Run& run);
  void encode_runs();

  std::vector<const rules::Limit*> limits_;
  std::vector<Key> keys_;
  std::vector<Part> parts_;
  std::vector<Guard> guards_;
  std::vector<Run> runs_;
  std::vector<GiveBack> give_backs_;
  bool runs_when_full_ = false;

  std::vector<std::uint16_t> key_order_;
  std::vector<std::int64_t> numbers_;
  std::string tickets_;  ///< One for each run that has slots, as encoded.
  std::string encoded_;
};

}  // namespace penstock::store
