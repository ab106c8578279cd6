#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "engine/backends/stream.h"

namespace shapeproof {

// The launches of recent runs, by all that they depend on: dims and addresses.
class Recordings {
 public:
  struct Entry {
    std::vector<int64_t> key;
    int runs = 0;  // That ended well without a recording.
    std::unique_ptr<Recording> recording = nullptr;
    int64_t checks_executed = 0;
  };

  // A new entry takes the place of the one that has been idle longest.
  Entry& For(const std::vector<int64_t>& key);
  void Clear() { entries_.clear(); }

 private:
  std::list<Entry> entries_;  // The most recent first.
};

}  // namespace shapeproof
