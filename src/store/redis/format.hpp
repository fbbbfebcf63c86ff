// Stored format 1. What a release has stored must stay readable by every later one.
//
// A key is PREFIX:1:HASH. HASH is the first 12 bytes, in base64url, of the SHA-256 of the limit's signature
// and its length-prefixed `per` values. The limit's name is only in the hash: spelling it out would take most
// keys past 30 bytes, which costs Redis a tenth more time and memory. On a Cluster a key is
// PREFIX:1{TAG}HASH, which just stays within that; tags.hpp gives the tags.
//
// Numbers are unsigned and little-endian; times are Unix microseconds.
//
//   bucket   a string, in one of three forms:
//              short     stamp (7 bytes), used (5). It is written for one unit and no credit, as most are,
//              and
//                        fits a smaller allocation.
//              long      stamp (7), used (6), credit (6), and the step as marked_step gives it (6)
//              extended  stamp (7), used (6), credit (6), step (6), holds (6), hidden (6). It is written for
//              a
//                        debt or for hidden use.
//            Release 0.3.0 wrote the short form for any use, and the long form with no mark. What such a
//            value has beyond the bucket's size is a debt.
//   window   a string of entries: expiry (7), running total before (6) and after (6), modulo 2^48
//   log      a list of such entries
//   slots    a sorted set of tickets (8), scored by their lapse. An ended probe has + or - after its ticket.
//   ban      a string: the last ban's end (7) and length (6), then the time (7) of each refusal since
//   marks    a string: top (an IEEE double), expiry (7), floor and next floor (doubles), the time of the
//            latter (7), the end of the contest (7). A tenant's has only the first two.
//   call     a string: in decimal, the highest number among the calls that have run with this key. The key
//   has
//            `call:` before its hash, which is random.
//
// A ban and marks have the tag of the counter that they guard.
//
// script/board.lua and script/pins.lua give the keys of the board.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "store/step.hpp"

namespace penstock::store {

constexpr std::size_t instant_bytes = 7;

struct KeyShape {
  std::string_view prefix;
  bool tagged = false;
};

void append_key(std::string& out, const KeyShape& shape, const KeyId& key, std::string_view kind = {});
/// A bucket's step, plus 2^45 if its gain is 1 and twice that otherwise. The mark says that the value has no
/// debt. With a gain of 1 it also tells the whole rate, so a refusal need not write the key again.
std::int64_t marked_step(const algorithms::Pace& pace);
/// Removes a time from the start of `bytes`.
Instant take_instant(std::string_view& bytes);

/// A counter's state as the script reported it.
class Snapshot {
 public:
  /// The script has already replaced a value that it could not read with an empty one.
  void read(const rules::Limit& limit, std::string_view value);

  [[nodiscard]] Counter counter() {
    return std::visit([](auto& state) { return Counter{&state}; }, state_);
  }
  /// A log is reported with gaps. Up to this time it behaves exactly as the whole log would.
  [[nodiscard]] Instant exact_until() const { return exact_until_; }

 private:
  std::variant<algorithms::BucketState, algorithms::Ledger, algorithms::Holders, algorithms::BanState,
               algorithms::Marks>
      state_;
  Instant exact_until_ = Instant::max();
};

}  // namespace penstock::store
