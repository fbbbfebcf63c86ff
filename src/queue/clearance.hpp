#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/desk.hpp"
#include "queue/flight.hpp"
#include "queue/pace.hpp"

namespace penstock::queue {

/// Takes one haul of jobs through the retry budget and the policy, keeping their order.
class Clearance {
 public:
  class Listener {
   public:
    /// Each job comes to one of these two.
    virtual void on_cleared(const std::shared_ptr<Flight>& flight) = 0;
    virtual void on_held_back(News news) = 0;
    virtual void on_over() = 0;

   protected:
    ~Listener() = default;
  };

  Clearance(engine::Engine& engine, engine::Desk& desk, Pace& pace, Listener& listener)
      : engine_(engine), desk_(desk), pace_(pace), listener_(listener) {}

  /// Not again until it is over, which it may be before this returns.
  void begin(const std::vector<std::shared_ptr<Flight>>& flights, bool on_a_cluster);

 private:
  struct Entry {
    std::shared_ptr<Flight> flight{};
    engine::Job check{};
    Mark line{};
    std::string fault{};
    bool oversized = false;
    bool asked = false;
  };

  static News put_back(const Entry& entry);
  void prepare(Entry& entry);
  void arrive();
  void ask_some();
  /// False if it is refused at once.
  bool ask(Entry& entry);
  void judge(Entry& entry, Pace::Time now);
  void admit(Entry& entry, Pace::Time now);
  void refuse(Entry& entry, Pace::Time now);
  void finish(Pace::Time now);

  engine::Engine& engine_;
  engine::Desk& desk_;
  Pace& pace_;
  Listener& listener_;

  bool on_a_cluster_ = false;
  std::vector<Entry> entries_;
  std::size_t asked_ = 0;
  std::size_t judged_ = 0;
  std::size_t outstanding_ = 0;
  std::size_t retries_ = 0;
  std::size_t over_budget_ = 0;
  bool halted_ = false;
  std::vector<Mark> refused_lines_;
};

}  // namespace penstock::queue
